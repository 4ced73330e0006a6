"""How the SDK speaks up: through `logging`, seldom, and never by raising into the agent."""

import logging
import time

logger = logging.getLogger("driftline")

_QUIET_S = 60.0


class Notices:
    """At most one warning of each kind a minute."""

    def __init__(self) -> None:
        self._next_at: dict[str, float] = {}

    def warn(self, kind: str, message: str, *args: object, traceback: bool = False) -> None:
        now = time.monotonic()
        if now >= self._next_at.get(kind, now):
            self._next_at[kind] = now + _QUIET_S
            logger.warning(message, *args, exc_info=traceback)
