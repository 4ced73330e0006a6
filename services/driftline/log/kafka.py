"""The log on Kafka. It reads only committed records, so every reader sees the same log."""

import asyncio
import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from functools import lru_cache
from typing import Self

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.partitioner import murmur2

from driftline.errors import DriftlineError
from driftline.log.admin import find_topics
from driftline.log.base import Batches, Entry, LogRefusedError, LogUnavailableError, Stream
from driftline.log.kafka_client import (
    TIMEOUT_S,
    abandon,
    as_records,
    new_consumer,
    reaching,
    send_in_order,
    start_client,
    start_producer,
)
from driftline.log.retention import Retention
from driftline.log.settings import KafkaSettings
from driftline.log.topics import FIRST_STREAMS

logger = logging.getLogger(__name__)

# An OTLP exporter gives up after 10 seconds, and must get its 503 in time to try again.
_APPEND_TIMEOUT_S = 8.0
_PING_TIMEOUT_S = 2.0
_READ_RECORDS = 2000
_LOOK_AGAIN_S = 5.0

_hash_key = lru_cache(maxsize=8192)(murmur2)


class KafkaLog:
    def __init__(self, settings: KafkaSettings, partitions: int, unseen: Sequence[Stream] = ()) -> None:
        self._unseen = set(unseen)
        self.settings = settings
        self.name = settings.address
        self.partitions = partitions
        self._producer: AIOKafkaProducer | None = None
        self._offsets: AIOKafkaConsumer | None = None
        self._connecting = asyncio.Lock()
        self._sending = defaultdict[tuple[str, int], asyncio.Lock](asyncio.Lock)

    @classmethod
    async def open(
        cls, settings: KafkaSettings, *, create_topics: bool = False, retention: Retention | None = None
    ) -> Self:
        """A topic that this user may not see is no obstacle until it is used."""
        reports = await find_topics(settings, create=create_topics, retention=retention)
        turns, *others = reports
        if turns.hidden:
            raise LogRefusedError(f"Kafka at {settings.address} refused: grant a right on {turns.name}")
        for report in reports:
            if report.missing and report.stream in FIRST_STREAMS:
                raise DriftlineError(_no_topic(settings, report.stream))
            if report.repairs:
                logger.warning("changed the topic %s: %s", report.name, "; ".join(report.repairs))
        for report in others:
            if report.partitions not in (None, turns.partitions):
                raise DriftlineError(
                    f"{turns.name} has {turns.partitions} partitions and {report.name} has "
                    f"{report.partitions}, but all of driftline's topics need the same count"
                )
        if create_topics and turns.config is None and not turns.created:
            logger.warning(
                "cannot check the topics' retention and compaction without the right DescribeConfigs"
            )
        return cls(settings, turns.partitions or 0, [each.stream for each in others if not each.partitions])

    async def _exists(self, stream: Stream, right: str = "Read") -> bool:
        """Asked before a topic is first used, which might make the broker create it."""
        if stream in self._unseen:
            report = next(each for each in await find_topics(self.settings) if each.stream == stream)
            if report.hidden:
                raise LogRefusedError(
                    f"Kafka at {self.name} refused: grant {right} on the topic {report.name}"
                )
            if report.missing:
                return False
            self._unseen.discard(stream)
        return True

    def partition_for(self, key: bytes) -> int:
        """As Java's clients place a key."""
        return int(_hash_key(key) & 0x7FFFFFFF) % self.partitions

    async def append(self, stream: Stream, entries: Sequence[Entry], partition: int | None = None) -> None:
        if not entries:
            return
        if not await self._exists(stream, "Write"):
            raise LogRefusedError(_no_topic(self.settings, stream))
        shares: dict[int, Sequence[Entry]] = (
            {partition: entries} if partition is not None else self._share(entries)
        )
        producer = None
        try:
            async with reaching(self.settings, _APPEND_TIMEOUT_S + len(entries) / 1000, "Write"):
                producer, topic = await self._shared_producer(), self.settings.topic(stream)
                sends = [self._send(producer, topic, index, share) for index, share in shares.items()]
                for outcome in await asyncio.gather(*sends, return_exceptions=True):
                    if outcome is not None:
                        raise outcome
        except LogUnavailableError:
            # After a failure an idempotent producer's sequence numbers cannot be trusted.
            if producer is not None and producer is self._producer:
                self._producer = None
                await abandon(producer)
            raise

    async def _send(self, producer: AIOKafkaProducer, topic: str, index: int, share: Sequence[Entry]) -> None:
        # aiokafka times out early when many batches wait for one partition, so they queue here.
        async with self._sending[topic, index]:
            await send_in_order(producer, topic, index, share)

    def _share(self, entries: Sequence[Entry]) -> dict[int, Sequence[Entry]]:
        shares = defaultdict[int, list[Entry]](list)
        for entry in entries:
            shares[self.partition_for(entry.key or b"")].append(entry)
        return dict(shares)

    async def _shared_producer(self) -> AIOKafkaProducer:
        async with self._connecting:
            if self._producer is None:
                self._producer = await start_producer(self.settings)
            return self._producer

    async def _start_consumer(self, any_writer: bool = False) -> AIOKafkaConsumer:
        return await start_client(
            new_consumer(self.settings, any_writer=any_writer, request_timeout_ms=int(TIMEOUT_S * 1000))
        )

    @contextlib.asynccontextmanager
    async def _asking(self, timeout: float = TIMEOUT_S) -> AsyncIterator[AIOKafkaConsumer]:
        """A consumer that only asks for offsets."""
        async with reaching(self.settings, timeout):
            async with self._connecting:
                if self._offsets is None:
                    self._offsets = await self._start_consumer()
            yield self._offsets

    def _place(self, stream: Stream, partition: int) -> TopicPartition:
        return TopicPartition(self.settings.topic(stream), partition)

    async def ends(
        self, stream: Stream, partitions: Sequence[int], timeout: float = TIMEOUT_S
    ) -> dict[int, int]:
        async with self._asking(timeout) as consumer:
            ends = await consumer.end_offsets([self._place(stream, index) for index in partitions])
        return {place.partition: offset for place, offset in ends.items()}

    async def bounds(self, stream: Stream, partition: int) -> tuple[int, int]:
        if not await self._exists(stream):
            return 0, 0
        place = self._place(stream, partition)
        async with self._asking() as consumer:
            return (await consumer.beginning_offsets([place]))[place], (await consumer.end_offsets([place]))[
                place
            ]

    async def offset_at(self, stream: Stream, partition: int, time: float) -> int:
        if not await self._exists(stream):
            return 0
        place = self._place(stream, partition)
        async with self._asking() as consumer:
            end = (await consumer.end_offsets([place]))[place]
            found = (await consumer.offsets_for_times({place: max(0, int(time * 1000))}))[place]
        return int(end if found is None else found.offset)

    @contextlib.asynccontextmanager
    async def _reading(self, starts: dict[TopicPartition, int]) -> AsyncIterator[AIOKafkaConsumer]:
        async with reaching(self.settings):
            consumer = await self._start_consumer(
                any(p.topic == self.settings.topic("turns") for p in starts)
            )
        try:
            consumer.assign(list(starts))
            for place, start in starts.items():
                consumer.seek(place, start)
            yield consumer
        finally:
            await abandon(consumer)

    async def read(
        self, stream: Stream, partition: int, start: int = 0, end: int | None = None, key: bytes | None = None
    ) -> Batches:
        first, last = await self.bounds(stream, partition)
        position, end = max(start, first), last if end is None else min(end, last)
        if position >= end:
            return
        place = self._place(stream, partition)
        async with self._reading({place: position}) as consumer:
            while position < end:
                before, fetched = position, []
                async with reaching(self.settings):
                    # Transaction markers move the position without giving a record.
                    while position == before:
                        batches = await consumer.getmany(timeout_ms=20, max_records=_READ_RECORDS)
                        fetched, position = batches.get(place, []), await consumer.position(place)
                if wanted := [each for each in fetched if each.offset < end and key in (None, each.key)]:
                    yield as_records(partition, wanted)

    async def follow(self, stream: Stream) -> Batches:
        while not await self._exists(stream):
            yield []
            await asyncio.sleep(_LOOK_AGAIN_S)
        backlog = await self.ends(stream, range(self.partitions))
        places = [self._place(stream, index) for index in range(self.partitions)]
        announced_at = 0.0
        async with self._reading(dict.fromkeys(places, 0)) as consumer:
            while True:
                async with reaching(self.settings):
                    fetched = await consumer.getmany(
                        timeout_ms=50 if backlog else 500, max_records=_READ_RECORDS
                    )
                    for index, end in list(backlog.items()):
                        if await consumer.position(places[index]) >= end:
                            del backlog[index]
                for place, records in fetched.items():
                    yield as_records(place.partition, records)
                if not backlog and (not fetched or time.monotonic() - announced_at > 0.5):
                    announced_at = time.monotonic()
                    yield []

    async def silent_retention_s(self) -> float | None:
        runs = next(each for each in await find_topics(self.settings, compare=True) if each.stream == "runs")
        if runs.config is None:
            return Retention().of("runs")
        return None if (milliseconds := int(runs.config["retention.ms"])) < 0 else milliseconds / 1000

    async def ping(self) -> None:
        await self.ends("turns", [0], _PING_TIMEOUT_S)

    async def close(self) -> None:
        clients, self._producer, self._offsets = (self._producer, self._offsets), None, None
        await asyncio.gather(*(abandon(client) for client in clients if client is not None))


def _no_topic(settings: KafkaSettings, stream: Stream) -> str:
    return f"Kafka at {settings.address} has no topic {settings.topic(stream)}: run `driftline topics apply`"
