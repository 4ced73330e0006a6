"""Creates the topics, compares those that exist with topics/topics.yaml, and puts right what loses data."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import (
    InvalidConfigurationError,
    InvalidPartitionsError,
    PolicyViolationError,
    TopicAlreadyExistsError,
    TopicAuthorizationFailedError,
    for_code,
)
from aiokafka.protocol.metadata import MetadataRequest

from driftline.log.base import LogRefusedError, Stream
from driftline.log.kafka_client import TIMEOUT_S, abandon, reaching, start_client
from driftline.log.retention import Retention
from driftline.log.settings import KafkaSettings
from driftline.log.topics import FIRST_STREAMS, declared_topics

logger = logging.getLogger(__name__)

_SET_ON_THE_TOPIC = 1
_DENIED = TopicAuthorizationFailedError.errno


@dataclass
class TopicReport:
    stream: Stream
    name: str
    partitions: int | None = None
    """None if the topic does not exist, or is hidden."""
    hidden: bool = False
    """This user has no right on it, so Kafka does not say whether it exists."""
    config: dict[str, str] | None = None
    """None if it was not read."""
    own_keys: set[str] = field(default_factory=set)
    """The settings that someone chose for it. The rest are the broker's defaults."""
    created: bool = False
    repairs: list[str] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)
    loses_data: bool = False

    @property
    def missing(self) -> bool:
        return not self.partitions and not self.hidden

    @property
    def made_by_broker(self) -> bool:
        return self.config is not None and not self.own_keys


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
    retention: Retention | None = None,
) -> list[TopicReport]:
    """With `create` it also repairs, and raises if it may not. New topics take the count of the others."""
    retention = retention or Retention()
    async with admin_client(settings) as admin:
        reports = [TopicReport(stream, settings.topic(stream)) for stream in declared_topics().topics]
        await _count_partitions(admin, reports)
        existing = [report for report in reports if report.partitions]
        if existing and (create or compare):
            await _read_configs(admin, existing)
        count = _common_count(reports, partitions)
        if create:
            for report in existing:
                if report.made_by_broker and (report.partitions or 0) < count:
                    await _grow(admin, report, count)
                await _repair(admin, report, retention)
            if missing := [report for report in reports if report.missing]:
                await _create(admin, missing, count, replicas, retention)
        for report in existing:
            if report.partitions != (partitions or count):
                report.differences.append(f"has {report.partitions} partitions, not {partitions or count}")
            if compare:
                _compare(report, retention)
        return reports


async def _count_partitions(admin: AIOKafkaAdminClient, reports: list[TopicReport]) -> None:
    # aiokafka's own call would make the broker create them, with the wrong settings.
    request = MetadataRequest([report.name for report in reports], allow_auto_topic_creation=False)
    found = {topic["topic"]: topic for topic in (await admin._send_request(request)).to_object()["topics"]}
    for report in reports:
        report.partitions = len(found[report.name]["partitions"]) or None
        report.hidden = found[report.name]["error_code"] == _DENIED


async def _read_configs(admin: AIOKafkaAdminClient, reports: list[TopicReport]) -> None:
    by_name = {report.name: report for report in reports}
    for response in await admin.describe_configs(
        [ConfigResource(ConfigResourceType.TOPIC, n) for n in by_name]
    ):
        for error, _, _, name, entries in response.resources:
            if not error:
                by_name[name].config = {entry[0]: entry[1] for entry in entries}
                by_name[name].own_keys = {entry[0] for entry in entries if entry[3] == _SET_ON_THE_TOPIC}


def _common_count(reports: list[TopicReport], asked: int | None) -> int:
    if chosen := [report.partitions for report in reports if report.partitions and not report.made_by_broker]:
        return chosen[0]
    largest = max(report.partitions or 0 for report in reports)
    # One partition is what a broker gives by itself. It can grow only while no run has state.
    if any(report.stream in ("state", "policies") and report.missing for report in reports) or not largest:
        return max(largest, asked or (declared_topics().partitions if largest <= 1 else 0))
    return largest


def _wanted(stream: Stream, retention: Retention) -> dict[str, str]:
    config = {key: str(value) for key, value in declared_topics().topics[stream].config.items()}
    if (seconds := retention.of(stream)) is not None:
        config["retention.ms"] = str(round(seconds * 1000))
    return config


def _differing(report: TopicReport, retention: Retention) -> dict[str, str]:
    """The wanted value of each setting that has another."""
    config = report.config or {}
    return {
        key: wanted
        for key, wanted in _wanted(report.stream, retention).items()
        if key not in declared_topics().tuning
        and set((config.get(key) or wanted).split(",")) != set(wanted.split(","))
    }


def _loses_data(report: TopicReport, key: str, wanted: str) -> bool:
    """A retention that someone set on the topic is a choice."""
    if key == "retention.ms" and key not in report.own_keys and report.config is not None:
        return 0 <= int(report.config[key]) < (int(wanted) if int(wanted) >= 0 else float("inf"))
    # The summaries lose nothing under either policy alone.
    return key == "cleanup.policy" and "," not in wanted


def _compare(report: TopicReport, retention: Retention) -> None:
    if report.config is None:
        report.differences.append("its settings cannot be read without the right DescribeConfigs")
        return
    for key, wanted in _differing(report, retention).items():
        report.differences.append(f"{key} is {report.config[key]}, not {wanted}")
        report.loses_data |= _loses_data(report, key, wanted)


async def _grow(admin: AIOKafkaAdminClient, report: TopicReport, count: int) -> None:
    try:
        # Another server may have got there first.
        with contextlib.suppress(InvalidPartitionsError):
            await admin.create_partitions({report.name: NewPartitions(count)})
    except TopicAuthorizationFailedError:
        raise _cannot_repair(report, f"it needs {count} partitions", "Alter") from None
    report.repairs.append(f"partitions from {report.partitions} to {count}")
    while (report.partitions or 0) < count:
        await asyncio.sleep(0.05)
        await _count_partitions(admin, [report])


async def _repair(admin: AIOKafkaAdminClient, report: TopicReport, retention: Retention) -> None:
    asked = {"retention.ms"} if retention.seconds and retention.of(report.stream) else set()
    if report.config is None:
        if asked:
            raise _cannot_repair(report, "--retention cannot be applied", "DescribeConfigs")
        return
    config, differing = report.config, _differing(report, retention)
    needed = {key for key, wanted in differing.items() if key in asked or _loses_data(report, key, wanted)}
    # The rest is set where nobody has chosen it, but a retention is never shortened unasked.
    chosen = report.own_keys | {"retention.ms"}
    if not (
        changes := {key: value for key, value in differing.items() if key in needed or key not in chosen}
    ):
        return
    described = [f"{key} from {config[key]} to {wanted}" for key, wanted in changes.items()]
    # The request replaces all of a topic's settings, so it repeats those that stay.
    kept = {key: config[key] for key in report.own_keys} | changes
    tuning = {k: v for k, v in _wanted(report.stream, retention).items() if k in declared_topics().tuning}
    for attempt in (tuning | kept, kept):
        (response,) = await admin.alter_configs(
            [ConfigResource(ConfigResourceType.TOPIC, report.name, attempt)]
        )
        if not response.resources[0][0]:
            config |= attempt
            report.own_keys |= attempt.keys()
            report.repairs += described
            return
    if needed:
        why = response.resources[0][1] or for_code(response.resources[0][0]).__name__
        raise _cannot_repair(report, f"it needs {', '.join(described)} ({why.rstrip('.')})", "AlterConfigs")


def _cannot_repair(report: TopicReport, what: str, right: str) -> LogRefusedError:
    return LogRefusedError(
        f"cannot put {report.name} right: {what}. Run `driftline topics apply` with the right {right}"
    )


async def _create(
    admin: AIOKafkaAdminClient,
    reports: list[TopicReport],
    count: int,
    replicas: int | None,
    retention: Retention,
) -> None:
    declared = declared_topics()
    replicas = replicas or min(declared.replicas, len((await admin.describe_cluster())["brokers"]))
    # With three copies, a turn is acknowledged only once it would survive the loss of a broker.
    durability = {"min.insync.replicas": "2"} if replicas >= 3 else {}

    async def create(some: list[TopicReport], left_out: list[str]) -> dict[str, tuple[int, str | None]]:
        configs = {report.name: _wanted(report.stream, retention) | durability for report in some}
        topics = [
            NewTopic(
                name, count, replicas, topic_configs={k: v for k, v in config.items() if k not in left_out}
            )
            for name, config in configs.items()
        ]
        return {name: (code, text) for name, code, text in (await admin.create_topics(topics)).topic_errors}

    outcomes = await create(reports, [])
    refusals = (InvalidConfigurationError.errno, PolicyViolationError.errno)
    if refused := [report for report in reports if outcomes[report.name][0] in refusals]:
        outcomes |= await create(refused, declared.tuning)
    made = []
    for report in reports:
        code, text = outcomes[report.name]
        report.created = code == 0
        if code in (0, TopicAlreadyExistsError.errno):
            made.append(report)
            continue
        cure = " Run `driftline topics apply` with the right Create" if code == _DENIED else ""
        problem = f"cannot create {report.name}: {text or for_code(code).__name__}{cure}"
        # A deployment that is upgraded keeps watching, even if its user cannot add a topic.
        if report.stream in FIRST_STREAMS:
            raise LogRefusedError(problem)
        logger.warning("%s", problem)
    while any(report.missing for report in made):
        await asyncio.sleep(0.05)
        await _count_partitions(admin, made)


async def too_few_brokers(settings: KafkaSettings, setting: str) -> str | None:
    """Says so if that replication factor of one of Kafka's own topics may be more than the cluster has."""
    async with admin_client(settings) as admin:
        brokers = (await admin.describe_cluster())["brokers"]
        broker = ConfigResource(ConfigResourceType.BROKER, str(brokers[0]["node_id"]), {setting: None})
        (response,) = await admin.describe_configs([broker])
    entries = response.resources[0][4]
    # Without the right to look, Kafka's default is the best guess.
    factor = int(entries[0][1]) if entries else 3
    if factor <= len(brokers):
        return None
    return (
        f"Kafka at {settings.address} has {len(brokers)} of the {factor} brokers that its {setting} "
        f"{'asks' if entries else 'by default asks'} for: add brokers, or lower that and its min.isr"
    )
