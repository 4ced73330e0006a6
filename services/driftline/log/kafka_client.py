"""What every use of aiokafka here has in common: errors, whole-batch sends and records."""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncIterator, Sequence
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.errors import (
    ClusterAuthorizationFailedError,
    GroupAuthorizationFailedError,
    InvalidSessionTimeoutError,
    KafkaConnectionError,
    KafkaError,
    ProducerClosed,
    TopicAuthorizationFailedError,
    TransactionalIdAuthorizationFailed,
)

from driftline.log.base import Entry, LogRefusedError, LogUnavailableError, Record
from driftline.log.kafka_headers import tolerate_odd_headers
from driftline.log.oauth import tokens_for
from driftline.log.settings import KafkaSettings

TIMEOUT_S = 15.0
MARK_HEADER = "driftline-mark"

_BATCH_BYTES = 900_000
_CLOSE_S = 1.0


@contextlib.asynccontextmanager
async def reaching(
    settings: KafkaSettings, timeout: float | None = TIMEOUT_S, right: str = "Read"
) -> AsyncIterator[None]:
    """Bounds the wait, since an idempotent producer retries for ever, and words a failure in one line."""
    try:
        async with asyncio.timeout(timeout):
            yield
    except TimeoutError:
        raise LogUnavailableError(f"Kafka at {settings.address} did not answer in time") from None
    except (KafkaConnectionError, OSError):
        if settings.sasl_mechanism == "OAUTHBEARER" and (failure := tokens_for(settings).failure):
            raise LogUnavailableError(f"cannot sign in to Kafka at {settings.address}: {failure}") from None
        hint = ": check the address, and the TLS and SASL settings" if settings.secured else ""
        raise LogUnavailableError(f"cannot reach Kafka at {settings.address}{hint}") from None
    except KafkaError as error:
        raise explain(settings, error, right) from None


def explain(settings: KafkaSettings, error: KafkaError, right: str = "Read") -> LogUnavailableError:
    """`right` is the one that the failed request needs on its topic."""
    cause, prefix = error.__cause__ or error, settings.prefix
    named = cause.args[0] if cause.args else ""
    named = ", ".join(sorted(named)) if isinstance(named, set | list) else named
    cures = {
        TopicAuthorizationFailedError: f"grant {right} on the topic {named or f'{prefix}.*'}",
        GroupAuthorizationFailedError: f"grant Read on the group {named}",
        TransactionalIdAuthorizationFailed: f"grant Write on the transactional ids {prefix}-processor-*",
        ClusterAuthorizationFailedError: f"grant Write on the topics {prefix}.* that this role writes",
        InvalidSessionTimeoutError: "--session-timeout must lie between the broker's "
        "group.min.session.timeout.ms (6 s by default) and group.max.session.timeout.ms",
    }
    if cure := cures.get(type(cause)):
        return LogRefusedError(f"Kafka at {settings.address} refused: {cure}")
    return LogUnavailableError(f"Kafka at {settings.address} refused: {' '.join(str(cause).split())}")


async def start_client(client: Any) -> Any:
    try:
        await client.start()
    except BaseException:
        await abandon(client)
        raise
    return client


async def abandon(client: Any) -> None:
    """Closes a client without waiting for a broker that may be gone."""
    closing = asyncio.ensure_future(client.stop() if hasattr(client, "stop") else client.close())
    closing.add_done_callback(lambda done: done.cancelled() or done.exception())
    await asyncio.wait([closing], timeout=_CLOSE_S)
    if isinstance(client, AIOKafkaProducer):
        # It would otherwise keep retrying, and deliver long after its caller was told that it had failed.
        if (sending := client._sender.sender_task) is not None:
            sending.cancel()
        await client.client.close()
        queues = client._message_accumulator
        queues.fail_all(ProducerClosed())
        batches = itertools.chain(queues._pending_batches, *queues._batches.values())
        futures = [future for batch in batches for future in (batch.future, batch._drain_waiter)]
        for future in [*futures, getattr(client._txn_manager, "_transaction_waiter", None)]:
            if future is not None and future.done() and not future.cancelled():
                future.exception()  # Its sender may have given up, and asyncio would log it as lost.


def new_consumer(settings: KafkaSettings, *, any_writer: bool = True, **options: Any) -> AIOKafkaConsumer:
    """It skips aborted records, as a replay does, and commits only when told to."""
    if any_writer:
        # Only for topics that others write, so that an agent's process keeps its own aiokafka as it was.
        tolerate_odd_headers()
    return AIOKafkaConsumer(
        client_id="driftline",
        isolation_level="read_committed",
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        **settings.client_options(),
        **options,
    )


async def start_producer(settings: KafkaSettings, transactional_id: str | None = None) -> AIOKafkaProducer:
    """Starting one with a transactional id fences every earlier producer of that id."""
    return await start_client(
        AIOKafkaProducer(
            client_id="driftline",
            enable_idempotence=True,
            transactional_id=transactional_id,
            compression_type=None if settings.compression == "none" else settings.compression,
            max_batch_size=_BATCH_BYTES,
            request_timeout_ms=int(TIMEOUT_S * 1000),
            **settings.client_options(),
        )
    )


async def send_in_order(
    producer: AIOKafkaProducer, topic: str, partition: int, entries: Sequence[Entry]
) -> None:
    """Each batch is confirmed before the next goes, so a failure never leaves a hole behind a success."""
    batch = producer.create_batch()
    for entry in entries:
        headers = [] if entry.mark is None else [(MARK_HEADER, entry.mark.encode())]
        while batch.append(timestamp=None, key=entry.key, value=entry.value, headers=headers) is None:
            await (await producer.send_batch(batch, topic, partition=partition))
            batch = producer.create_batch()
    if batch.record_count():
        await (await producer.send_batch(batch, topic, partition=partition))


def fetch_bare_records() -> None:
    """Spares every consumer in the process a copy of each record, so it is not for an agent's own process."""
    PartitionRecords._consumer_record = lambda _self, _place, record: record


def as_records(partition: int, fetched: Sequence[Any]) -> list[Record]:
    return [
        Record(
            partition, r.offset, r.timestamp / 1000, r.key, r.value, _mark(r.headers) if r.headers else None
        )
        for r in fetched
    ]


def _mark(headers: Sequence[tuple[str, bytes | None]]) -> str | None:
    return next(
        (value.decode("ascii", "replace") for name, value in headers if name == MARK_HEADER and value), None
    )
