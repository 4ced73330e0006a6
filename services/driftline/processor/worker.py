"""The Kafka worker: keeps a claim on each partition that the group gives it."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterable
from typing import Any

from driftline.errors import DriftlineError
from driftline.events.policy import Policy
from driftline.exporter.collector import Exporter, PartitionStatus
from driftline.log.admin import too_few_brokers
from driftline.log.base import LogUnavailableError
from driftline.log.kafka import KafkaLog
from driftline.processor.claim import Claim
from driftline.processor.enrich import Enrichers, EnrichmentQueue
from driftline.processor.faust_app import Fetched, Group
from driftline.processor.owned import OwnedPartition

logger = logging.getLogger(__name__)

_WATCH_EVERY_S = 0.5
_DRAIN_S = 10.0
# A join or a takeover that lasts this long is looked into.
_SLOW_START_S = 5.0
# More records than this are a backlog, and not just those on their way.
_BEHIND_RECORDS = 5000


class KafkaProcessor:
    def __init__(
        self,
        log: KafkaLog,
        policy: Policy,
        exporter: Exporter,
        enrichers: Enrichers,
        session_timeout_s: float,
    ) -> None:
        self._log = log
        self._policy = policy
        self._exporter = exporter
        self._queues = [EnrichmentQueue(enricher, log, exporter) for enricher in enrichers]
        self._claims: dict[int, Claim] = {}
        self._generation: int | None = None
        self._stopping = False
        self._shortages: dict[str | None, str | None] = {}
        self._group = Group(log.settings, session_timeout_s, self._route)
        self._group.on_partitions_revoked.connect(self._on_revoked)
        self._group.on_partitions_assigned.connect(self._on_assigned)
        exporter.watch(self._statuses, log.partitions)

    @property
    def ready(self) -> bool:
        joined = self._generation is not None and self._group.is_member and not self._group.rebalancing
        return joined and not self.problem and all(claim.owned is not None for claim in self._claims.values())

    @property
    def problem(self) -> str | None:
        """What someone must put right before it can work. A broker that is merely down is not one."""
        problems = (self._group.refusal, *(claim.problem for claim in self._claims.values()))
        return next(filter(None, problems), self._shortages.get(self._awaited_setting()))

    def held(self) -> list[int]:
        return list(self._owned()) if self._group.is_member else []

    def adopt(self, policy: Policy) -> None:
        self._policy = policy

    async def run(self, stop: asyncio.Event) -> None:
        """Returns after `stop` is set, the partitions are checkpointed and the group is left."""
        background = [asyncio.create_task(queue.run()) for queue in self._queues]
        background += map(
            asyncio.create_task, (self._group.start(), self._watch_ends(), self._watch_cluster())
        )
        told = None
        try:
            while not stop.is_set():
                self._raise_if_failed(background)
                if (problem := self.problem) not in (told, None):
                    logger.error("%s. This worker keeps trying", problem)
                elif problem is None and told is not None:
                    logger.info("that has been put right")
                told = problem
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), _WATCH_EVERY_S)
        finally:
            self._stopping = True
            await self._release(list(self._claims), _DRAIN_S)
            await self._group.leave(_DRAIN_S)
            for task in background:
                task.cancel()

    def _raise_if_failed(self, background: Iterable[asyncio.Task[None]]) -> None:
        """A worker that is broken in part must stop whole, so that its partitions move."""
        if self._group.crashed:
            raise DriftlineError(
                f"the consumer of Kafka at {self._log.name} failed: {self._group.crash_reason!r}"
            )
        for task in background:
            if task.done():
                task.result()
        for claim in self._claims.values():
            claim.raise_if_failed()

    async def _route(self, batch: Fetched) -> None:
        if (claim := self._claims.get(batch.partition)) is not None:
            await claim.inbox.put(batch)

    async def _on_revoked(self, *_: Any, **__: Any) -> None:
        """Every partition is revoked in every rebalance. Most come back, so their state stays for now."""
        await asyncio.gather(*(claim.settle(_DRAIN_S) for claim in self._claims.values()))

    async def _on_assigned(self, *_: Any, **__: Any) -> None:
        self._group.heard_at = time.monotonic()
        indexes = {place.partition for place in self._group.consumer.assignment()}
        if indexes and max(indexes) >= self._log.partitions:
            raise DriftlineError(
                "partitions were added to the turns topic, which parts runs from their state"
            )
        # After a missed generation another worker may have had any of them.
        previous, self._generation = self._generation, self._group.consumer_generation_id
        kept = indexes if previous == self._generation - 1 else set()
        await self._release([index for index in self._claims if index not in kept], patience_s=0)
        if not self._stopping:
            for index in indexes - self._claims.keys():
                self._claims[index] = Claim(
                    index, self._log, self._group, self._new_partition, self._is_behind
                )
            logger.info("this worker has partitions %s", sorted(indexes))

    async def _release(self, indexes: list[int], patience_s: float) -> None:
        await asyncio.gather(*(self._claims.pop(index).close(patience_s) for index in indexes))

    def _new_partition(self, index: int) -> OwnedPartition:
        return OwnedPartition(
            index, self._log, self._policy, self._exporter, self._queues, lambda: len(self._claims)
        )

    def _owned(self) -> dict[int, OwnedPartition]:
        return {index: claim.owned for index, claim in self._claims.items() if claim.owned is not None}

    def _is_behind(self) -> bool:
        return not self.ready or sum(owned.lag for owned in self._owned().values()) > _BEHIND_RECORDS

    def _statuses(self) -> list[PartitionStatus]:
        return [owned.status() for owned in self._owned().values()] if self._group.is_member else []

    async def _watch_cluster(self) -> None:
        """With too few brokers for its own topics, Kafka refuses nothing: it only says to try again."""
        while True:
            await asyncio.sleep(_SLOW_START_S)
            if (setting := self._awaited_setting()) is not None:
                with contextlib.suppress(LogUnavailableError):
                    self._shortages[setting] = await too_few_brokers(self._log.settings, setting)

    def _awaited_setting(self) -> str | None:
        """Only until each has worked once, since a cluster that then loses a broker mends by itself."""
        if self._generation is None:
            return "offsets.topic.replication.factor"
        if self._claims and not any(claim.has_fenced for claim in self._claims.values()):
            return "transaction.state.log.replication.factor"
        return None

    async def _watch_ends(self) -> None:
        """Asks over a connection of its own, so that a consumer that has silently stopped shows as lag."""
        while True:
            if owned := self._owned():
                for each in owned.values():
                    each.next_policy = self._policy
                with contextlib.suppress(LogUnavailableError):
                    for index, end in (await self._log.ends("turns", list(owned))).items():
                        owned[index].hear_end(end)
            await asyncio.sleep(_WATCH_EVERY_S)
