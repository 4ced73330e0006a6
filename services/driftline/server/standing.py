"""The acts that still hold: which gates are closed, and which pages a person has stopped."""

import asyncio
import contextlib
import logging

from driftline.audit.acts import decode_acts
from driftline.events.acts import Feedback, Halt
from driftline.log.base import Log, LogUnavailableError, Record

logger = logging.getLogger(__name__)

_RETRY_S = 1.0
_CATCH_UP_S = 2.0


class StandingActs:
    def __init__(self, log: Log) -> None:
        self.halts: dict[str, Halt] = {}
        """By run id."""
        self.silenced: dict[str, float] = {}
        """By a finding's id, when a person took it in hand."""
        self.loaded = asyncio.Event()
        self._log = log
        self._read_to = [0] * log.partitions
        self._grew = asyncio.Condition()

    async def follow(self) -> None:
        while True:
            try:
                async for records in self._log.follow("acts"):
                    await self._take(records)
            except LogUnavailableError as error:
                logger.warning("cannot read halts and feedback, and keeps trying: %s", error)
            await asyncio.sleep(_RETRY_S)

    async def catch_up(self, partition: int) -> None:
        """Lets whoever has just written an act see its effect."""
        with contextlib.suppress(TimeoutError, LogUnavailableError):
            async with asyncio.timeout(_CATCH_UP_S):
                _, end = await self._log.bounds("acts", partition)
                async with self._grew:
                    await self._grew.wait_for(lambda: self._read_to[partition] >= end)

    async def _take(self, records: list[Record]) -> None:
        if not records:
            self.loaded.set()
            return
        # After an outage the stream comes again from its start.
        fresh = [each for each in records if each.offset >= self._read_to[each.partition]]
        for record in fresh:
            if record.value is None and record.key is not None:
                self.halts.pop(record.key.decode("utf-8", "replace"), None)
        for act in decode_acts(fresh):
            if isinstance(act, Halt) and act.lift:
                self.halts.pop(act.run_id, None)
            elif isinstance(act, Halt):
                self.halts[act.run_id] = act
            elif isinstance(act, Feedback) and act.state == "open":
                self.silenced.pop(act.finding, None)
            elif isinstance(act, Feedback):
                self.silenced[act.finding] = act.at
        for record in fresh:
            self._read_to[record.partition] = record.offset + 1
        async with self._grew:
            self._grew.notify_all()
