"""Reads the topic that an OpenTelemetry Collector's Kafka exporter writes."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from aiokafka.admin import NewTopic
from aiokafka.errors import TopicAlreadyExistsError, for_code

from driftline.log.admin import admin_client
from driftline.log.base import LogUnavailableError, Record
from driftline.log.kafka_client import abandon, as_records, new_consumer, reaching, start_client
from driftline.log.settings import KafkaSettings
from driftline.log.topics import declared_topics

logger = logging.getLogger(__name__)

_FETCH_BYTES = 8 * 1024 * 1024
_FETCH_RECORDS = 500
_RETRY_S = 2.0
# As `max_message_bytes` in deploy/collector-kafka.yaml.
_MAX_RECORD_BYTES = 16_000_000


def group_of(kafka: KafkaSettings) -> str:
    return f"{kafka.prefix}.collector"


async def consume(kafka: KafkaSettings, topic: str, take: Callable[[list[Record]], Awaitable[None]]) -> None:
    """Never returns. Offsets are committed only after `take`, and the fold drops what is then read twice."""
    failure = None

    async def take_and_note(records: list[Record]) -> None:
        nonlocal failure
        await take(records)
        if failure is not None:
            logger.info("reading %s again", topic)
        failure = None

    while True:
        try:
            await _create_if_missing(kafka, topic)
            await _consume_until_failure(kafka, topic, take_and_note)
        except LogUnavailableError as error:
            if str(error) != failure:
                logger.warning("cannot take spans from %s, and will keep trying: %s", topic, error)
            failure = str(error)
        except Exception:
            logger.exception("reading %s failed, and starts again from its committed offsets", topic)
        await asyncio.sleep(_RETRY_S)


async def _create_if_missing(kafka: KafkaSettings, topic: str) -> None:
    """The Collector leaves that to the broker, and many brokers do not."""
    async with admin_client(kafka) as admin:
        if topic in await admin.list_topics():
            return
        declared = declared_topics()
        replicas = min(declared.replicas, len((await admin.describe_cluster())["brokers"]))
        configs = {"max.message.bytes": str(_MAX_RECORD_BYTES)}
        reply = await admin.create_topics(
            [NewTopic(topic, declared.partitions, replicas, topic_configs=configs)]
        )
    for _, code, text in reply.topic_errors:
        if code not in (0, TopicAlreadyExistsError.errno):
            raise LogUnavailableError(
                f"it is missing, and cannot be created: {text or for_code(code).__name__}"
            )


async def _consume_until_failure(
    kafka: KafkaSettings, topic: str, take: Callable[[list[Record]], Awaitable[None]]
) -> None:
    consumer = new_consumer(
        kafka,
        group_id=group_of(kafka),
        fetch_max_bytes=_FETCH_BYTES,
        # A topic that was just created takes a moment to show.
        metadata_max_age_ms=5000,
    )
    async with reaching(kafka):
        await start_client(consumer)
    try:
        consumer.subscribe([topic])
        while True:
            async with reaching(kafka, timeout=None):
                fetched = await consumer.getmany(timeout_ms=1000, max_records=_FETCH_RECORDS)
            if fetched:
                await take([r for where, each in fetched.items() for r in as_records(where.partition, each)])
                async with reaching(kafka):
                    await consumer.commit(
                        {where: records[-1].offset + 1 for where, records in fetched.items()}
                    )
    finally:
        await abandon(consumer)
