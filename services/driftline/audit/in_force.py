"""The policy that a log's processors last recorded."""

import time

import msgspec

from driftline.events.controls import PolicyChange
from driftline.events.policy import Policy
from driftline.log.base import Log

_FRESH_S = 1.0


async def policy_in_force(log: Log, partition: int = 0) -> Policy | None:
    """None if no processor has held the partition yet."""
    latest = None
    async for records in log.read("policies", partition):
        latest = records[-1].value
    return Policy(msgspec.json.decode(latest, type=PolicyChange).policy) if latest else None


class RecordedPolicy:
    """Follows it, for a writer that was given no policy."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._policy = Policy()
        self._end = 0
        self._asked_at: float | None = None

    async def latest(self) -> Policy:
        """The default if none is recorded yet. Raises DriftlineError."""
        now = time.monotonic()
        if self._asked_at is None or now - self._asked_at >= _FRESH_S:
            _, end = await self._log.bounds("policies", 0)
            if end != self._end:
                self._policy = await policy_in_force(self._log) or self._policy
            self._end, self._asked_at = end, now
        return self._policy
