"""The embedded runtime: the same fold over the SQLite log, in the server's own process."""

import asyncio
import contextlib
import logging
import time

from driftline.events.policy import Policy
from driftline.exporter.collector import Exporter
from driftline.log.base import LogUnavailableError
from driftline.log.sqlite import SqliteLog
from driftline.processor.enrich import Enrichers, EnrichmentQueue
from driftline.processor.owned import OwnedPartition, Writes, add_writes
from driftline.processor.table import ShelfError

logger = logging.getLogger(__name__)

_RETRY_S = 0.5
_START_AGAIN_S = 2.0
_IDLE_AFTER_S = 1.0
# While turns keep coming: the least and the most time between checkpoints, and the most if a finding waits.
_CHECKPOINT_EVERY_S, _FINDING_WAITS_S = (0.25, 1.0), 0.1
# After this much silence a checkpoint is no longer put off.
_QUIET_S = 0.03


class EmbeddedProcessor:
    def __init__(self, log: SqliteLog, policy: Policy, exporter: Exporter, enrichers: Enrichers = ()) -> None:
        self.ready = False
        self.problem: str | None = None
        """What someone must put right before it can work."""
        self._log = log
        self._policy = policy
        self._exporter = exporter
        self._queues = [EnrichmentQueue(enricher, log, exporter) for enricher in enrichers]
        self._owned = self._new_partition()
        self._saved_at = 0.0
        self._upkeep_failure: str | None = None
        exporter.watch(lambda: [self._owned.status()], log.partitions)

    def _new_partition(self) -> OwnedPartition:
        return OwnedPartition(0, self._log, self._policy, self._exporter, self._queues)

    def held(self) -> list[int]:
        return [0]

    def adopt(self, policy: Policy) -> None:
        self._policy = self._owned.next_policy = policy

    async def run(self, stop: asyncio.Event) -> None:
        """Returns after `stop` is set and what it has folded is saved."""
        enriching = [asyncio.create_task(queue.run()) for queue in self._queues]
        try:
            while not stop.is_set():
                try:
                    await self._restore_and_fold(stop)
                except ShelfError as error:
                    await self._pause(str(error), stop)
        finally:
            for task in enriching:
                task.cancel()
            self._owned.partition.table.close()

    async def _pause(self, problem: str, stop: asyncio.Event) -> None:
        """Turns are refused meanwhile, so that senders do not take a 200 for being watched."""
        if self.problem is None:
            logger.error("%s; trying again until it works", problem)
        self.ready, self.problem, self._log.refusal = False, problem, problem
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), _START_AGAIN_S)
        self._owned.partition.table.close()
        self._owned = self._new_partition()

    async def _restore_and_fold(self, stop: asyncio.Event) -> None:
        owned, log = self._owned, self._log
        async for records in log.read("state", 0):
            owned.restore(records)
        await self._write(owned.take_over(), stop)
        self.ready, busy_at = self.problem is None, time.monotonic()
        while not stop.is_set():
            async with log.then_wait():
                position = owned.partition.position
                writes = await self._fold_until_due(stop)
                if owned.has_unsaved_work:
                    await self._write(add_writes(writes, owned.checkpoint()), stop)
                    self._saved_at = time.monotonic()
                if stop.is_set():
                    return
                if owned.partition.position != position:
                    busy_at = time.monotonic()
                await self._keep_time(stop)
                await self._tidy(idle=time.monotonic() - busy_at > _IDLE_AFTER_S)
                self.ready, self.problem, log.refusal = True, None, None

    async def _fold_until_due(self, stop: asyncio.Event) -> Writes:
        """Outputs wait for their checkpoint. Under load that costs more than the fold, so it is put off."""
        owned, writes = self._owned, Writes()
        while (end := await self._hear_end()) > owned.partition.position:
            reading = self._log.read("turns", 0, owned.partition.position, end)
            async with contextlib.aclosing(reading) as batches:
                async for records in batches:
                    add_writes(writes, owned.fold(records))
                    if stop.is_set() or self._patience_s(writes) <= 0:
                        return writes
            # The last records may have been deleted before they were read.
            owned.partition.position = end
            await self._keep_time(stop)
            if not owned.lag:
                await asyncio.sleep(min(self._patience_s(writes), _QUIET_S))
        return writes

    def _patience_s(self, writes: Writes) -> float:
        shortest, longest = _CHECKPOINT_EVERY_S
        spacing = min(longest, max(shortest, self._owned.checkpoint_spacing_s))
        return self._saved_at + (_FINDING_WAITS_S if writes.get("findings") else spacing) - time.monotonic()

    async def _hear_end(self) -> int:
        self._owned.hear_end((await self._log.bounds("turns", 0))[1])
        return self._owned.end

    async def _keep_time(self, stop: asyncio.Event) -> None:
        await self._hear_end()
        if controls := self._owned.due(behind=False):
            await self._write({"turns": controls}, stop)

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
            _, self._owned.end = await self._log.bounds("turns", 0)

    async def _tidy(self, idle: bool) -> None:
        partition, failure = self._owned.partition, None
        try:
            async for run_id in self._log.tidy(partition.position, idle=idle):
                partition.table.remove(run_id)
        except LogUnavailableError as error:
            if (failure := str(error)) != self._upkeep_failure:
                logger.error("cannot look after the log: %s", error)
        self._upkeep_failure = failure
