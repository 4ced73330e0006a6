"""How often a receiver is written to, so that a storm of findings becomes a few messages."""

from collections.abc import Sequence

from driftline.events.outputs import Finding
from driftline.notify.message import group_of

BURST = 5
EVERY_S = 15.0
FRESH_AFTER_S = 600.0


class _Allowance:
    """BURST messages at once, and then one every EVERY_S."""

    def __init__(self) -> None:
        self._full_at = 0.0

    def left(self, now: float) -> int:
        return int(BURST - max(0.0, self._full_at - now) / EVERY_S)

    def spend(self, messages: int, now: float) -> None:
        self._full_at = max(self._full_at, now) + min(messages, self.left(now)) * EVERY_S


class Pace:
    def __init__(self) -> None:
        self._usual = _Allowance()
        # So that a storm in one system does not hold back the first page of another.
        self._for_fresh_groups = _Allowance()
        self._told_at: dict[tuple[str, str, str], float] = {}

    def next_size(self, waiting: Sequence[Finding], now: float) -> int:
        """How many of them the next message tells: none for now, the first alone, or all."""
        if left := self._usual.left(now):
            return min(1, len(waiting)) if len(waiting) <= left else len(waiting)
        fresh = any(now - self._told_at.get(group_of(each), 0.0) > FRESH_AFTER_S for each in waiting)
        return len(waiting) if fresh and self._for_fresh_groups.left(now) else 0

    def note_sent(self, findings: Sequence[Finding], now: float) -> None:
        if self._usual.left(now):
            self._usual.spend(len(findings), now)
        else:
            self._for_fresh_groups.spend(1, now)
        self._told_at = {group: at for group, at in self._told_at.items() if now - at <= FRESH_AFTER_S}
        self._told_at.update(dict.fromkeys(map(group_of, findings), now))
