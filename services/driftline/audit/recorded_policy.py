"""The privacy that a log's processors work under, for a writer that was given no policy."""

import time
from typing import Any

from driftline.audit.in_force import last_policy_change
from driftline.events.policy import Policy
from driftline.log.base import Log

_FRESH_S = 1.0


class RecordedPolicy:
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
            if end != self._end and (change := await last_policy_change(self._log, 0)):
                self._policy = Policy(change.policy)
            self._end, self._asked_at = end, now
        return self._policy


def privacy_alone(policy: Policy) -> Policy:
    """The default policy, but for what `policy` hides. Its systems stay named, which spares their spans."""
    if not any(rules.privacy.active for rules in (policy.default, *policy.systems.values())):
        return Policy()

    def section(keys: dict[str, Any] | None) -> dict[str, Any]:
        return {key: value for key, value in (keys or {}).items() if key == "privacy"}

    systems = {name: section(keys) for name, keys in (policy.document.get("systems") or {}).items()}
    return Policy(section(policy.document) | ({"systems": systems} if systems else {}))
