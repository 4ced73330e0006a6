"""Which runs would have paged differently under another policy."""

from typing import Literal

import msgspec

from driftline.events.outputs import Finding, Summary


class Change(msgspec.Struct):
    run_id: str
    system: str
    change: Literal["new", "gone", "moved"]
    before: Finding | None
    after: Finding | None


class PolicyDiff:
    """Takes every summary under the old policy, then every summary under the new one."""

    def __init__(self) -> None:
        self.runs = 0
        self._before: dict[str, list[list[Finding]]] = {}
        """An id that was used again after it expired has several runs."""

    def note_before(self, summary: Summary) -> None:
        self._before.setdefault(summary.run_id, []).append(summary.findings)

    def changes(self, summary: Summary) -> list[Change]:
        self.runs += 1
        earlier = self._before.get(summary.run_id) or [[]]
        before = {(each.kind, each.severity): each for each in earlier.pop(0)}
        after = {(each.kind, each.severity): each for each in summary.findings}
        changes = []
        for key in before | after:
            old, new = before.get(key), after.get(key)
            if old is None or new is None:
                changes.append(Change(summary.run_id, summary.system, "gone" if old else "new", old, new))
            elif old.turn != new.turn:
                changes.append(Change(summary.run_id, summary.system, "moved", old, new))
        return changes
