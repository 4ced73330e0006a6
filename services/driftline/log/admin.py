"""Creates the topics, and compares those that exist with topics/topics.yaml."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import TopicAlreadyExistsError, for_code

from driftline.log.base import LogUnavailableError, Stream
from driftline.log.kafka_client import TIMEOUT_S, abandon, reaching, start_client
from driftline.log.settings import KafkaSettings
from driftline.log.topics import declared_topics


@dataclass
class TopicReport:
    stream: Stream
    name: str
    partitions: int | None = None
    """None if the topic does not exist."""
    created: bool = False
    differences: list[str] = field(default_factory=list)


@contextlib.asynccontextmanager
async def admin_client(settings: KafkaSettings) -> AsyncIterator[AIOKafkaAdminClient]:
    async with reaching(settings, 2 * TIMEOUT_S):
        options = settings.client_options()
        admin = await start_client(AIOKafkaAdminClient(request_timeout_ms=int(TIMEOUT_S * 1000), **options))
        try:
            yield admin
        finally:
            await abandon(admin)


async def find_topics(
    settings: KafkaSettings,
    *,
    create: bool = False,
    compare: bool = False,
    partitions: int | None = None,
    replicas: int | None = None,
) -> list[TopicReport]:
    """A topic that exists is never changed. New ones take the partition count of those that exist."""
    async with admin_client(settings) as admin:
        reports = [TopicReport(stream, settings.topic(stream)) for stream in declared_topics().topics]
        await _count_partitions(admin, reports)
        existing = [report for report in reports if report.partitions]
        count = existing[0].partitions if existing else partitions or declared_topics().partitions
        for report in existing:
            if report.partitions != (partitions or count):
                report.differences.append(f"has {report.partitions} partitions, not {partitions or count}")
        if compare and existing:
            await _compare_configs(admin, existing)
        if create and count and (missing := [report for report in reports if not report.partitions]):
            await _create(admin, missing, count, replicas)
        return reports


async def _count_partitions(admin: AIOKafkaAdminClient, reports: list[TopicReport]) -> None:
    # Asking for a topic by name would make some brokers create it, with the wrong settings.
    counts = {topic["topic"]: len(topic["partitions"]) for topic in await admin.describe_topics()}
    for report in reports:
        report.partitions = counts.get(report.name)


async def _compare_configs(admin: AIOKafkaAdminClient, reports: list[TopicReport]) -> None:
    resources = [ConfigResource(ConfigResourceType.TOPIC, report.name) for report in reports]
    actual = {
        name: {entry[0]: entry[1] for entry in entries}
        for response in await admin.describe_configs(resources)
        for error, _, _, name, entries in response.resources
        if not error
    }
    for report in reports:
        for key, wanted in declared_topics().topics[report.stream].config.items():
            found = actual.get(report.name, {}).get(key)
            if found is not None and set(found.split(",")) != set(str(wanted).split(",")):
                report.differences.append(f"{key} is {found}, not {wanted}")


async def _create(
    admin: AIOKafkaAdminClient, reports: list[TopicReport], count: int, replicas: int | None
) -> None:
    declared = declared_topics()
    replicas = replicas or min(declared.replicas, len((await admin.describe_cluster())["brokers"]))
    # With three copies, a turn is acknowledged only once it would survive the loss of a broker.
    durability = {"min.insync.replicas": 2} if replicas >= 3 else {}
    topics = [
        NewTopic(
            report.name,
            count,
            replicas,
            topic_configs={
                k: str(v) for k, v in (declared.topics[report.stream].config | durability).items()
            },
        )
        for report in reports
    ]
    codes = {name: (code, text) for name, code, text in (await admin.create_topics(topics)).topic_errors}
    for report in reports:
        code, text = codes[report.name]
        if code not in (0, TopicAlreadyExistsError.errno):
            raise LogUnavailableError(f"cannot create {report.name}: {text or for_code(code).__name__}")
        report.created = code == 0
    while not all(report.partitions for report in reports):
        await asyncio.sleep(0.05)
        await _count_partitions(admin, reports)
