"""All that touches Faust, its private parts included: the group, the fetching thread and the agent.

Faust spends about 170 microseconds on a message, so a partition's whole fetch travels as one. Faust may drop
messages in a rebalance, and its commits can pass unfinished work, so nothing here relies on either: a batch
says which offset it follows, and offsets are committed only when the worker asks.
"""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import faust
import msgspec
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.errors import GroupAuthorizationFailedError, KafkaError, TopicAuthorizationFailedError
from faust.app.base import BootStrategy
from faust.transport.drivers import aiokafka as driver
from mode.threads import WorkerThread

from driftline.log.base import Record
from driftline.log.kafka_client import as_records, explain, new_consumer
from driftline.log.settings import KafkaSettings

_BATCH_RECORDS = 2000
_COMMIT_TIMEOUT_S = 5.0
_REJOIN_S = 1.0
# A fetch and its outputs cost as much as folding this many records, so after a smaller one more may gather.
_FEW_RECORDS, _GATHER_S = 32, 0.03


class Fetched(msgspec.Struct):
    partition: int
    records: list[Record]
    follows: int | None
    """The last offset of the fetch before this one, unless the consumer has moved since."""


class _Unparsed(faust.Schema[Any, Any]):
    def loads_key(self, app: Any, message: Any, **_: Any) -> Any:
        return None

    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


class _DaemonThread(WorkerThread):
    """With the broker gone the consumer may never finish stopping, and must not keep the process alive."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.daemon = True


class _Thread(driver.AIOKafkaConsumerThread):
    app: "Group"
    Worker = _DaemonThread

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        # Faust's own would read aborted records, which a replay does not.
        session_ms = int(self.app.session_timeout_s * 1000)
        return new_consumer(
            self.app.kafka,
            group_id=self.app.conf.id,
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
            max_poll_records=_BATCH_RECORDS,
            # A spare or blocked worker does not fetch. aiokafka would leave the group for that until the next
            # fetch, which Faust never makes without partitions.
            max_poll_interval_ms=2**31 - 1,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(1000, session_ms // 4),
            rebalance_timeout_ms=30_000,
            request_timeout_ms=session_ms + 35_000,
        )

    async def on_start(self) -> None:
        await super().on_start()
        coordinator = self._ensure_consumer()._coordinator
        send_heartbeat = coordinator._do_heartbeat

        async def renew_membership() -> bool:
            sent_at = time.monotonic()
            if answered := bool(await send_heartbeat()):
                self.app.heard_at = sent_at
            return answered

        coordinator._do_heartbeat = renew_membership
        self.add_future(self._hear_refusals(coordinator))

    async def _hear_refusals(self, coordinator: Any) -> None:
        """After a refusal aiokafka stops joining until a fetch takes the error, and Faust may never fetch."""
        while True:
            await asyncio.sleep(_REJOIN_S)
            # One of these that has failed would report its error for ever. Only a new join replaces it.
            tasks = (coordinator._heartbeat_task, coordinator._commit_refresh_task)
            if any(task and task.done() and not task.cancelled() and task.exception() for task in tasks):
                coordinator.request_rejoin()
            try:
                coordinator.check_errors()
            except KafkaError as error:
                self.app.note_refusal(error)

    async def commit_quietly(self, offsets: Mapping[TopicPartition, int]) -> None:
        # The position is in the changelog. The group's offset only saves rereading, and shows lag to tools.
        with contextlib.suppress(KafkaError, TimeoutError):
            await asyncio.wait_for(self._ensure_consumer().commit(offsets), _COMMIT_TIMEOUT_S)

    def verify_event_path(self, now: float, tp: Any) -> None:
        """Its warnings assume acknowledgements."""


class _BatchConsumer(driver.Consumer):
    app: "Group"
    _thread: _Thread

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._delivered: dict[int, int] = {}
        self._last_count = 0

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def perform_seek(self) -> None:
        self._delivered.clear()
        with contextlib.suppress(KafkaError):
            await super().perform_seek()

    async def _getmany(self, active_partitions: Any, timeout: float) -> Any:
        if 0 < self._last_count < _FEW_RECORDS:
            await asyncio.sleep(_GATHER_S)
        await self.app.until_agent_is_free()
        try:
            fetches = await super()._getmany(active_partitions, timeout)
        except (GroupAuthorizationFailedError, TopicAuthorizationFailedError) as error:
            self.app.note_refusal(error)
            await asyncio.sleep(_REJOIN_S)
            return {}
        self._last_count, batches = sum(map(len, fetches.values())), {}
        for place, fetched in fetches.items():
            if fetched:
                index, last = place.partition, fetched[-1].offset
                batch = Fetched(index, as_records(index, fetched), self._delivered.get(index))
                self._delivered[index] = last
                batches[place] = [ConsumerRecord(place.topic, index, last, 0, 0, None, batch, None, 0, 0, ())]
        return batches

    async def commit_offset(self, place: TopicPartition, offset: int) -> None:
        await self._thread.call_thread(self._thread.commit_quietly, {place: offset})


class _Transport(driver.Transport):
    Consumer = _BatchConsumer


class _WithoutProducer(BootStrategy):
    # Faust's producer is not idempotent, and does not report a failed delivery.
    enable_kafka_producer = False


class Group(faust.App):
    """This worker's membership of the consumer group."""

    BootStrategy = _WithoutProducer

    def __init__(
        self, kafka: KafkaSettings, session_timeout_s: float, on_fetched: Callable[[Fetched], Awaitable[None]]
    ) -> None:
        super().__init__(
            f"{kafka.prefix}-processor",
            broker=[f"kafka://{server}" for server in kafka.servers],
            web_enabled=False,
            topic_disable_leader=True,
            topic_allow_declare=False,
            stream_wait_empty=False,
            loop=asyncio.get_running_loop(),
        )
        self.kafka = kafka
        self.session_timeout_s = session_timeout_s
        self.heard_at = float("-inf")
        self._refusal = ("", float("-inf"))
        self._queued: Callable[[], int] = lambda: 0
        self._routed_at = 0.0
        self._took_one = asyncio.Event()

        async def route_batches(stream: Any) -> None:
            self._queued = stream.channel.queue.qsize
            async for batch in stream:
                await on_fetched(batch)
                self._routed_at = time.monotonic()
                self._took_one.set()

        self.agent(self.topic(kafka.topic("turns"), schema=_Unparsed(), acks=False))(route_batches)

    @property
    def is_member(self) -> bool:
        """False once the group may have given this worker's partitions away, as after a freeze."""
        return time.monotonic() - self.heard_at < self.session_timeout_s

    def note_refusal(self, error: KafkaError) -> None:
        self._refusal = (str(explain(self.kafka, error)), time.monotonic())

    @property
    def refusal(self) -> str | None:
        """One that holds is repeated with every try."""
        reason, at = self._refusal
        return reason if time.monotonic() - at < 3 * _REJOIN_S else None

    @property
    def silent_s(self) -> float:
        """How long it has had nothing to deliver, for any partition."""
        return 0.0 if self._queued() else time.monotonic() - self._routed_at

    async def leave(self, patience_s: float) -> None:
        stopping = asyncio.ensure_future(self.stop())
        await asyncio.wait([stopping], timeout=patience_s)
        stopping.cancel()

    async def until_agent_is_free(self) -> None:
        """Faust's queue counts messages, and would hold thousands of batches."""
        while self._queued():
            self._took_one.clear()
            with contextlib.suppress(TimeoutError):
                # A rebalance empties the queue without a word.
                async with asyncio.timeout(0.1):
                    await self._took_one.wait()

    async def commit_offset(self, partition: int, offset: int) -> None:
        assert isinstance(self.consumer, _BatchConsumer)
        await self.consumer.commit_offset(TopicPartition(self.kafka.topic("turns"), partition), offset)

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """Nothing is kept on disk, so any number of workers can start in one directory."""

    async def _producer_flush(self, logger: Any) -> None:
        """There is no producer."""
