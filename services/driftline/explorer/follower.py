"""Keeps the index abreast of a topic, through outages of the log."""

import asyncio
import logging
import time

from driftline.errors import DriftlineError
from driftline.explorer.index import RunIndex
from driftline.log.base import Log, Stream

logger = logging.getLogger(__name__)

_RETRY_S = 1.0
_REST_RATIO = 8
_MAX_REST_S = 1.0
_FORGET_EVERY_S = 3600.0


class Follower:
    def __init__(self, log: Log, index: RunIndex, stream: Stream = "runs") -> None:
        self.caught_up = False
        """It has read to the end at least once, so a run that it lacks is unknown."""
        self.problem: str | None = None
        """Why the index is standing still, while it is."""
        self._log = log
        self._index = index
        self._stream = stream
        self._add = index.add_acts if stream == "acts" else index.add
        self._next_offsets: dict[int, int] = {}
        self._losses = 0
        self._forget_at = time.monotonic() + _FORGET_EVERY_S

    async def run(self) -> None:
        while True:
            try:
                await self._follow()
            except DriftlineError as error:
                if self.problem is None:
                    logger.warning("the explorer cannot follow the log and keeps trying: %s", error)
                self.problem = str(error)
            await asyncio.sleep(_RETRY_S)

    async def _follow(self) -> None:
        busy_s = 0.0
        async for records in self._log.follow(self._stream):
            if self._losses != self._index.tables.losses:
                self._losses, self._next_offsets, self.caught_up = self._index.tables.losses, {}, False
                return
            if not records:
                self.caught_up, self.problem = True, None
                await self._forget_expired()
                # A rest leaves the time to the processor, and turns a run's several summaries into one.
                await asyncio.sleep(min(_MAX_REST_S, _REST_RATIO * busy_s))
                busy_s = 0.0
                continue
            # After an outage the topic comes again from its start, and must not turn a run's clock back.
            if fresh := [r for r in records if r.offset >= self._next_offsets.get(r.partition, 0)]:
                began = time.monotonic()
                await self._add(fresh)
                busy_s += time.monotonic() - began
                self._next_offsets.update((record.partition, record.offset + 1) for record in fresh)
                self.problem = None if self.caught_up else self.problem

    async def _forget_expired(self) -> None:
        """Kafka's retention removes a summary without a word to those who follow the topic."""
        if self._stream == "runs" and time.monotonic() >= self._forget_at:
            self._forget_at = time.monotonic() + _FORGET_EVERY_S
            if (retention_s := await self._log.silent_retention_s()) is not None:
                await self._index.forget_before(time.time() - retention_s)
