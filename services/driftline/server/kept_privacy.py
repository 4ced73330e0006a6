"""A process that was given no policy hides what the log's processors last did."""

import asyncio
import logging
from contextlib import suppress
from typing import Any

from driftline.audit.in_force import RecordedPolicy
from driftline.errors import DriftlineError
from driftline.events.policy import Policy
from driftline.log.base import Log
from driftline.server.live_policy import LivePolicy

logger = logging.getLogger(__name__)

_POLL_S = 1.0


class KeptPrivacy:
    def __init__(self, log: Log, policy: LivePolicy, processes: bool) -> None:
        self._recorded = RecordedPolicy(log)
        self._policy = policy
        self._processes = processes
        self._kept = Policy().digest
        self._following = False

    async def start(self) -> None:
        await self._adopt()
        self._following = not self._processes and self._policy.path is None

    async def _adopt(self) -> None:
        """Raises DriftlineError if the log cannot say, since text would then be logged on a guess."""
        try:
            recorded = await self._recorded.latest()
        except DriftlineError as error:
            raise DriftlineError(f"cannot read the log's policy, so give --policy: {error}") from None
        # A gateway reads each turn whose text it removes, and must do that as the processors would.
        kept = privacy_alone(recorded) if self._processes else recorded
        if kept.digest != self._kept:
            self._kept = kept.digest
            self._policy.adopt(kept)
            if privacy_alone(kept).document:
                logger.warning("no --policy was given, so the privacy settings in the log's last one stay")

    async def follow(self) -> None:
        while self._following:
            await asyncio.sleep(_POLL_S)
            with suppress(DriftlineError):
                await self._adopt()


def privacy_alone(policy: Policy) -> Policy:
    """The default policy, but for what `policy` hides. Its systems stay named, which spares their spans."""
    if not any(rules.privacy.active for rules in (policy.default, *policy.systems.values())):
        return Policy()

    def section(keys: dict[str, Any] | None) -> dict[str, Any]:
        return {key: value for key, value in (keys or {}).items() if key == "privacy"}

    systems = {name: section(keys) for name, keys in (policy.document.get("systems") or {}).items()}
    return Policy(section(policy.document) | ({"systems": systems} if systems else {}))
