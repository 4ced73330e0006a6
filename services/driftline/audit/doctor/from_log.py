"""Facts from Kafka or the embedded log."""

import asyncio
import contextlib
import shlex
import sqlite3
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from pathlib import Path

import msgspec

from driftline.audit.doctor.facts import Check, Coverage, DeadLetters, Facts, Progress
from driftline.audit.doctor.notifications import check_deliveries
from driftline.audit.in_force import policy_in_force
from driftline.errors import DriftlineError
from driftline.events.outputs import DeadLetter
from driftline.events.parsing import InvalidTurnError, parse_turn
from driftline.events.policy import Policy
from driftline.log.base import Log, Record, Stream
from driftline.log.connect import open_log
from driftline.log.settings import KafkaSettings
from driftline.log.topics import DEFAULT_PREFIX
from driftline.observer.findings import Outputs
from driftline.observer.fold import Fold, start_run
from driftline.observer.state import RunState
from driftline.observer.summary import blind_spots
from driftline.processor.owned import processed_position

SAMPLE_RECORDS = 20_000
"""Of each stream, shared among its partitions."""


async def examine_log(where: KafkaSettings | Path) -> Facts:
    facts = Facts(start_command=f"driftline serve {_options(where)}")
    try:
        if isinstance(where, Path):
            running = _has_writer(where)
        elif await _check_topics(where, facts):
            running = await _group_has_members(where)
        else:
            return facts
        async with open_log(where, read_only=True) as log:
            if isinstance(where, Path):
                facts.checks.append(Check("log", "ok", f"the embedded log in {where} opens"))
            await _read_facts(log, running, facts)
    except DriftlineError as error:
        if isinstance(where, Path):
            facts.checks.append(
                Check("log", "fail", str(error), "give --data the folder that the server uses")
            )
        else:
            fix = "check that the brokers run, and that the addresses they advertise can be reached"
            facts.checks.append(Check("broker", "fail", str(error), fix))
    return facts


def _options(where: KafkaSettings | Path) -> str:
    if isinstance(where, Path):
        return shlex.join(["--data", str(where)])
    prefix = [] if where.prefix == DEFAULT_PREFIX else ["--topic-prefix", where.prefix]
    return shlex.join(["--kafka", where.address, *prefix])


def _has_writer(directory: Path) -> bool:
    """A server holds an exclusive lock on this file for as long as it lives."""
    address = f"{(directory / 'writer.lock').resolve().as_uri()}?mode=ro"
    try:
        with contextlib.closing(sqlite3.connect(address, uri=True, timeout=0)) as lock:
            lock.execute("SELECT count(*) FROM sqlite_master")
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


async def _check_topics(kafka: KafkaSettings, facts: Facts) -> bool:
    """Whether the topics can be read."""
    from driftline.log.admin import find_topics

    reports = await find_topics(kafka, compare=True)
    facts.checks.append(Check("broker", "ok", f"Kafka at {kafka.address} answers"))
    if hidden := [report.name for report in reports if report.hidden]:
        fix = f"grant this user Read and DescribeConfigs on {kafka.prefix}.*"
        facts.checks.append(Check("topics", "fail", f"cannot look at {', '.join(hidden)}", fix))
        return False
    if missing := [report.name for report in reports if report.missing]:
        fix = f"run `driftline topics apply {_options(kafka)}`"
        facts.checks.append(Check("topics", "fail", f"missing: {', '.join(missing)}", fix))
        return False
    if len(counts := {report.partitions for report in reports}) > 1:
        sizes = ", ".join(f"{report.name} {report.partitions}" for report in reports)
        fix = "start new topics with another --topic-prefix; a change of count parts runs from their state"
        facts.checks.append(Check("topics", "fail", f"the partition counts differ: {sizes}", fix))
        return False
    differing = [report for report in reports if report.differences]
    for report in differing:
        message = f"{report.name}: {'; '.join(report.differences)}"
        if report.config is None:
            check = Check("topics", "fail", message, f"grant this user DescribeConfigs on {kafka.prefix}.*")
        elif report.loses_data:
            check = Check("topics", "fail", message, f"run `driftline topics apply {_options(kafka)}`")
        else:
            alter = f"kafka-configs.sh --alter --entity-type topics --entity-name {report.name}"
            check = Check("topics", "warn", message, f"unless you chose this, change it with `{alter}`")
        facts.checks.append(check)
    if not differing:
        message = f"all {len(reports)} are as declared, with {counts.pop()} partitions each"
        facts.checks.append(Check("topics", "ok", message))
    return True


async def _group_has_members(kafka: KafkaSettings) -> bool:
    from aiokafka.errors import GroupCoordinatorNotAvailableError, GroupLoadInProgressError

    from driftline.log.admin import admin_client

    async with admin_client(kafka) as admin:
        while True:
            try:
                responses = await admin.describe_consumer_groups([f"{kafka.prefix}-processor"])
                break
            except (GroupCoordinatorNotAvailableError, GroupLoadInProgressError):
                # A new cluster sets up its coordinator when it is first asked. The client bounds the wait.
                await asyncio.sleep(0.2)
    return any(group["members"] for response in responses for group in response.to_object()["groups"])


async def _read_facts(log: Log, running: bool, facts: Facts) -> None:
    partitions = range(log.partitions)
    in_force = await asyncio.gather(*(policy_in_force(log, index) for index in partitions))
    policies = [policy for policy in in_force if policy]
    facts.policies = {policy.digest for policy in policies}

    backlogs = await asyncio.gather(*(_backlog(log, index) for index in partitions))
    facts.progress = Progress(running, sum(size for size, _ in backlogs), max(age for _, age in backlogs))

    async for record in _latest(log, "dead-letters"):
        with contextlib.suppress(msgspec.DecodeError):
            letter = msgspec.json.decode(record.value or b"", type=DeadLetter)
            letters = facts.dead_letters.setdefault(letter.reason, DeadLetters())
            letters.count += 1
            if record.time >= letters.latest_at:
                letters.latest_at, letters.latest_detail = record.time, letter.detail

    facts.checks += await check_deliveries(log)
    facts.systems = await _coverage(log, policies[0] if policies else Policy())
    facts.window = "among the log's latest records"
    facts.reached = True


async def _backlog(log: Log, partition: int) -> tuple[int, float]:
    position = await processed_position(log, partition)
    first, end = await log.bounds("turns", partition)
    start = max(first, position)
    # A few offsets may be transaction markers, which are no work.
    oldest = [records[0].time async for records in log.read("turns", partition, start, min(end, start + 100))]
    return (end - start, max(0.0, time.time() - oldest[0])) if oldest else (0, 0.0)


async def _latest(log: Log, stream: Stream) -> AsyncIterator[Record]:
    for partition in range(log.partitions):
        first, end = await log.bounds(stream, partition)
        async for records in log.read(
            stream, partition, max(first, end - SAMPLE_RECORDS // log.partitions), end
        ):
            for record in records:
                yield record


async def _coverage(log: Log, policy: Policy) -> dict[str, Coverage]:
    """Folds the sample, since only the fold can tell which spans are turns."""
    systems = defaultdict[str, Coverage](Coverage)
    runs: dict[str, RunState] = {}
    fold = Fold(policy)
    async for record in _latest(log, "turns"):
        # A marked record is a control, or a copy of one that lies on another partition.
        if record.mark is None:
            with contextlib.suppress(InvalidTurnError):
                arrival = parse_turn(record.value or b"")
                if state := runs.get(arrival.turn.run_id) or start_run(arrival.turn):
                    fold.turn(runs.setdefault(state.run_id, state), arrival)
            _count_steps(fold.outputs, systems)
    for state in runs.values():
        fold.end(state, "idle")
        _count_steps(fold.outputs, systems)
        # The sample may begin in the middle of a run, which is no gap.
        cut = any(first == 1 for first, _ in state.order.missing)
        for spot in blind_spots(state):
            if spot.cause != "gap" or not cut:
                systems[state.system].blind[spot.cause] += spot.count
                systems[state.system].cures[spot.cause] = spot.cure
    return dict(systems)


def _count_steps(outputs: Outputs, systems: defaultdict[str, Coverage]) -> None:
    while outputs.steps:
        step = outputs.steps.pop()
        turn, reading, coverage = step.turn, step.reading, systems[step.signals.system]
        coverage.turns += 1
        coverage.readable += reading.readable
        coverage.confidence += reading.confidence is not None
        coverage.evidence = (coverage.evidence or 0) + bool(reading.evidence or turn.tool)
