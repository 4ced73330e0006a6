"""A worker's claim on one Kafka partition: fence, restore, fold, checkpoint.

Each partition has a transactional id. Taking it over fences whoever held it before, so a worker that was
frozen or cut off cannot replace newer state. Whatever goes wrong, the cure is the same: forget the partition,
and take it over again from its last checkpoint.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

from aiokafka import AIOKafkaProducer

from driftline.log.base import LogRefusedError, LogUnavailableError, Record
from driftline.log.kafka import KafkaLog
from driftline.log.kafka_client import abandon, reaching, send_in_order, start_producer
from driftline.processor.faust_app import Fetched, Group
from driftline.processor.owned import OwnedPartition, Writes, add_writes
from driftline.processor.table import ShelfError

logger = logging.getLogger(__name__)

_TICK_S = 0.1
# Records folded before the event loop gets a turn, to move the sends along and answer probes.
_YIELD_EVERY = 256
_RETRY_S = 1.0
_CHECKPOINT_TIMEOUT_S = 45.0
# The least and the most time between checkpoints.
_CHECKPOINT_EVERY_S = (0.5, 5.0)
# With records waiting and none delivered for this long, the claim reads them itself.
_STARVED_S = 5.0
# It waits longer while other partitions are served, since the consumer drains one fetch at a time.
_PASSED_OVER_S = 20.0
# Kafka forgets an idle transactional id. After this long the claim finds out before it counts any turn.
_QUIET_S = 8.0


class Claim:
    def __init__(
        self,
        index: int,
        log: KafkaLog,
        group: Group,
        new_partition: Callable[[int], OwnedPartition],
        worker_is_behind: Callable[[], bool],
    ) -> None:
        self.owned: OwnedPartition | None = None
        """None until the state is restored."""
        self.has_fenced = False
        self.problem: str | None = None
        """What someone must put right, until the claim has caught up and saved its work."""
        self.inbox = asyncio.Queue[Fetched](2)
        self._index = index
        self._log = log
        self._group = group
        self._new_partition = new_partition
        self._worker_is_behind = worker_is_behind
        self._closing = False
        self._next_checkpoint = 0.0
        self._wrote_at = 0.0
        self._saving: asyncio.Task[None] | None = None
        self._publishing: asyncio.Task[None] | None = None
        self._task = asyncio.create_task(self._hold())

    def raise_if_failed(self) -> None:
        if self._task.done() and not self._task.cancelled():
            self._task.result()

    async def settle(self, patience_s: float) -> None:
        """Waits for what has been folded to be checkpointed, before the partition may move."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(patience_s):
                while self.owned is not None and (self.owned.has_unsaved_work or self._is_saving()):  # noqa: ASYNC110
                    await asyncio.sleep(_TICK_S / 5)

    async def close(self, patience_s: float) -> None:
        """Checkpoints if it can do so in time."""
        self._closing = True
        if self.owned is not None:
            await asyncio.wait([self._task], timeout=patience_s)
        self._task.cancel()
        await asyncio.wait([self._task])
        while not self.inbox.empty():
            self.inbox.get_nowait()

    async def _hold(self) -> None:
        while not self._closing:
            # A worker that has dropped out of the group would fence the rightful owner.
            if not self._group.is_member:
                await asyncio.sleep(_TICK_S)
                continue
            try:
                await self._take_over_and_fold()
            except (LogRefusedError, ShelfError) as error:
                self.problem = str(error)
                await asyncio.sleep(_RETRY_S)
            except LogUnavailableError as error:
                logger.warning("partition %d starts again from its checkpoint: %s", self._index, error)
                await asyncio.sleep(_RETRY_S)

    async def _take_over_and_fold(self) -> None:
        settings, again = self._log.settings, self.has_fenced
        async with reaching(settings, right="Write"):
            changelog = await start_producer(settings, f"{settings.prefix}-processor-{self._index}")
        self.has_fenced, self._wrote_at = True, time.monotonic()
        owned = self._new_partition(self._index)
        try:
            async for records in self._log.read("state", self._index):
                owned.restore(records)
            await self._write_state(changelog, owned.take_over())
            owned.meet_log(*await self._log.bounds("turns", self._index))
            self.owned = owned
            if again:
                # The group's consumer will not deliver a second time what the last try lost.
                await self._read_up_to(owned, changelog, owned.end)
            if self.problem is not None:
                await self._save_now(owned, changelog)
                self.problem = None
            await self._fold_until_closed(owned, changelog)
        finally:
            self.owned = None
            writing = [task for task in (self._publishing, self._saving) if task is not None]
            self._publishing = self._saving = None
            for task in writing:
                task.cancel()
            await asyncio.gather(*writing, return_exceptions=True)
            owned.partition.table.close()
            await abandon(changelog)

    async def _fold_until_closed(self, owned: OwnedPartition, changelog: AIOKafkaProducer) -> None:
        delivered_at = self._next_checkpoint = time.monotonic()
        while not self._closing and self._group.is_member:
            batch = await self._next_batch()
            now = time.monotonic()
            if batch is not None:
                if now - self._wrote_at > _QUIET_S:
                    await self._save_now(owned, changelog)
                if batch.follows is None or batch.follows >= owned.partition.position:
                    await self._read_up_to(owned, changelog, batch.records[0].offset)
                await self._fold(owned, batch.records)
            if batch is not None or not owned.lag:
                delivered_at = now
            elif now - delivered_at > (_STARVED_S if self._group.silent_s > _STARVED_S else _PASSED_OVER_S):
                await self._read_up_to(owned, changelog, owned.end)
            await self._log.append("turns", owned.due(self._worker_is_behind()), self._index)
            # A quiet worker has time to spare, and its summaries should not wait.
            quiet = batch is None and self._group.silent_s > _TICK_S
            await self._checkpoint_if_due(owned, changelog, early=quiet)
        if self._group.is_member:
            await self._checkpoint_saved()
            if owned.has_unsaved_work:
                await self._save_now(owned, changelog)

    async def _save_now(self, owned: OwnedPartition, changelog: AIOKafkaProducer) -> None:
        await self._checkpoint_saved()
        await self._checkpoint(owned, changelog)
        await self._checkpoint_saved()

    async def _next_batch(self) -> Fetched | None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_TICK_S):
                return await self.inbox.get()
        return None

    async def _read_up_to(self, owned: OwnedPartition, changelog: AIOKafkaProducer, end: int) -> None:
        """Folds what lies between the state and the group's consumer, so no record is ever skipped."""
        if end <= owned.partition.position:
            return
        async with contextlib.aclosing(
            self._log.read("turns", self._index, owned.partition.position, end)
        ) as batches:
            async for records in batches:
                await self._fold(owned, records)
                if self._closing or not self._group.is_member:
                    raise LogUnavailableError("it was given up while catching up")
                await self._checkpoint_if_due(owned, changelog)
        owned.partition.position = end

    async def _fold(self, owned: OwnedPartition, records: list[Record]) -> None:
        """The broker confirms one batch's outputs while the next is folded."""
        outputs: Writes = {}
        for start in range(0, len(records), _YIELD_EVERY):
            add_writes(outputs, owned.fold(records[start : start + _YIELD_EVERY]))
            await asyncio.sleep(0)
        await self._outputs_confirmed()
        self._publishing = asyncio.create_task(self._publish(outputs))

    async def _outputs_confirmed(self) -> None:
        if self._publishing is not None:
            await self._publishing
            self._publishing = None

    async def _publish(self, outputs: Writes) -> None:
        appends = [
            self._log.append(stream, entries, None if stream == "turns" else self._index)
            for stream, entries in outputs.items()
            if entries
        ]
        await asyncio.gather(*appends)

    async def _checkpoint_if_due(
        self, owned: OwnedPartition, changelog: AIOKafkaProducer, early: bool = False
    ) -> None:
        crowded = owned.is_crowded
        # A crowded partition waits for its last checkpoint, or the fold would outrun it and fill the memory.
        if crowded or not self._is_saving():
            await self._checkpoint_saved()
            if owned.has_unsaved_work and (early or crowded or time.monotonic() >= self._next_checkpoint):
                await self._checkpoint(owned, changelog)

    async def _checkpoint(self, owned: OwnedPartition, changelog: AIOKafkaProducer) -> None:
        """Folding goes on while it is saved."""
        await self._outputs_confirmed()
        started, writes = time.monotonic(), owned.checkpoint()
        self._saving = asyncio.create_task(self._save(changelog, writes, owned.partition.position))
        shortest, longest = _CHECKPOINT_EVERY_S
        self._next_checkpoint = started + min(longest, max(shortest, owned.checkpoint_spacing_s))

    async def _save(self, changelog: AIOKafkaProducer, writes: Writes, position: int) -> None:
        await self._write_state(changelog, writes)
        await self._group.commit_offset(self._index, position)

    def _is_saving(self) -> bool:
        return self._saving is not None and not self._saving.done()

    async def _checkpoint_saved(self) -> None:
        """Raises if it failed, since the next one would lack its changes."""
        if self._saving is not None:
            await self._saving
            self._saving = None

    async def _write_state(self, changelog: AIOKafkaProducer, writes: Writes) -> None:
        if writes:
            settings = self._log.settings
            async with reaching(settings, _CHECKPOINT_TIMEOUT_S, "Write"):
                await changelog.begin_transaction()
                for stream, entries in writes.items():
                    await send_in_order(changelog, settings.topic(stream), self._index, entries)
                await changelog.commit_transaction()
            self._wrote_at = time.monotonic()
