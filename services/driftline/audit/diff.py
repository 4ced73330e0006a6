"""Which runs would have paged differently under another policy."""

from collections import defaultdict
from itertools import zip_longest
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
        before, after = _by_type(earlier.pop(0)), _by_type(summary.findings)
        changes = []
        for key in before | after:
            was, now = before[key], after[key]
            # Incidents that kept their turn are unchanged, and the rest pair up in order.
            for old, new in zip_longest(
                (was[turn] for turn in was if turn not in now), (now[turn] for turn in now if turn not in was)
            ):
                change: Literal["new", "gone", "moved"] = "new" if not old else "moved" if new else "gone"
                changes.append(Change(summary.run_id, summary.system, change, old, new))
        return changes


def _by_type(findings: list[Finding]) -> defaultdict[object, dict[int, Finding]]:
    grouped = defaultdict[object, dict[int, Finding]](dict)
    for each in findings:
        grouped[each.kind, each.severity, each.name][each.turn] = each
    return grouped
