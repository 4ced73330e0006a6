"""The embedded runtime: the same fold over the SQLite log, in the server's own process."""

import asyncio
import logging
import time

from driftline.events.policy import Policy
from driftline.exporter.collector import Exporter
from driftline.log.base import LogUnavailableError
from driftline.log.sqlite import SqliteLog
from driftline.processor.enrich import Enrichers, EnrichmentQueue
from driftline.processor.owned import OwnedPartition, Writes

logger = logging.getLogger(__name__)

_RETRY_S = 0.5
_RETENTION_EVERY_S = 3600.0


class EmbeddedProcessor:
    def __init__(self, log: SqliteLog, policy: Policy, exporter: Exporter, enrichers: Enrichers = ()) -> None:
        self.ready = False
        self._log = log
        self._queues = [EnrichmentQueue(enricher, log, exporter) for enricher in enrichers]
        self._owned = OwnedPartition(0, log, policy, exporter, self._queues)
        exporter.watch(lambda: [self._owned.status()], log.partitions)

    async def run(self, stop: asyncio.Event) -> None:
        """Returns after `stop` is set and what it has folded is saved."""
        owned, log = self._owned, self._log
        async for records in log.read("state", 0):
            owned.restore(records)
        await self._write(owned.take_over(), stop)
        enriching = [asyncio.create_task(queue.run()) for queue in self._queues]
        self.ready = True
        next_retention = time.time()
        try:
            async for records in log.follow("turns", owned.partition.position):
                if records:
                    outputs = owned.fold(records)
                    await self._write(outputs | owned.checkpoint(), stop)
                if stop.is_set():
                    return
                await self._hear_end()
                if controls := owned.due(behind=False):
                    await self._write({"turns": controls}, stop)
                if not records and time.time() >= next_retention:
                    next_retention = time.time() + _RETENTION_EVERY_S
                    await self._enforce_retention()
        finally:
            for task in enriching:
                task.cancel()
            owned.partition.table.close()

    async def _write(self, writes: Writes, stop: asyncio.Event) -> None:
        """Memory is already ahead of the disk, so a failed write is tried until it succeeds."""
        warned = False
        while True:
            try:
                await self._log.append_together(writes)
                return
            except LogUnavailableError as error:
                if stop.is_set():
                    raise
                if not warned:
                    logger.error("%s; trying again until it works", error)
                warned = True
            await asyncio.sleep(_RETRY_S)
            await self._hear_end(progressing=False)

    async def _hear_end(self, progressing: bool = True) -> None:
        _, end = await self._log.bounds("turns", 0)
        if progressing:
            self._owned.hear_end(end)
        else:
            self._owned.end = end

    async def _enforce_retention(self) -> None:
        try:
            await self._log.enforce_retention(time.time(), self._owned.partition.position)
        except LogUnavailableError as error:
            logger.warning("could not drop expired records: %s", error)
