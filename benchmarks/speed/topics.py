"""Fresh topics on the benchmark's broker, and the means to fill and watch them."""

import asyncio
import contextlib
import itertools
import signal
import sys
import time
import uuid
from collections.abc import AsyncIterator, Iterable, Sequence

from benchmarks.speed.bench import Bench
from benchmarks.speed.builds import BenchError, Build
from benchmarks.speed.usage import folder_bytes
from benchmarks.workloads import Event, entries, interleaved_beliefs
from deploy.stack import Process, Service
from driftline.log.admin import admin_client, find_topics
from driftline.log.base import Log
from driftline.log.kafka import KafkaLog
from driftline.log.settings import KafkaSettings
from driftline.processor.owned import processed_position

PARTITIONS = 4

_LOAD_CHUNK = 20_000
_STALLED_S = 90


class Topics:
    def __init__(self, bench: Bench, log: KafkaLog) -> None:
        self.bench = bench
        self.log = log
        self.options = ["--kafka", log.settings.address, "--topic-prefix", log.settings.prefix]
        self.sent = 0

    async def load(self, events: Iterable[Event]) -> None:
        remaining = iter(events)
        while chunk := entries(itertools.islice(remaining, _LOAD_CHUNK)):
            await self.log.append("turns", chunk)
            self.sent += len(chunk)

    async def warm_up(self, workers: Sequence[Process]) -> None:
        """Until they have shared out the partitions, and answered a few turns on each."""
        for worker in (each for each in workers if isinstance(each, Service)):
            while await asyncio.to_thread(_partitions_held, worker) != PARTITIONS // len(workers):  # noqa: ASYNC110
                await asyncio.sleep(0.2)
        await self.load(interleaved_beliefs(10 * PARTITIONS, 1, "warm-up"))
        await self.until_outputs(self.sent)

    async def load_behind(self, workers: Sequence[Process], events: Iterable[Event]) -> None:
        """The workers sleep while the topic is filled, so that none has begun when the clock starts."""
        for worker in workers:
            worker.signal(signal.SIGSTOP)
        await self.load(events)
        for worker in workers:
            worker.signal(signal.SIGCONT)

    async def outputs(self) -> int:
        return sum((await self.log.ends("signals", range(PARTITIONS))).values())

    async def until_outputs(self, count: float, within_s: float = float("inf")) -> tuple[float, int]:
        """The time at which the signals reached the count, or at which time ran out, and their count then."""
        started = moved_at = time.perf_counter()
        before = -1
        while (found := await self.outputs()) < count and (now := time.perf_counter()) - started < within_s:
            if found != before:
                before, moved_at = found, now
            elif now - moved_at > _STALLED_S:
                raise BenchError(f"the worker stopped at {found} of {count:.0f} outputs")
            await asyncio.sleep(0.02)
        return time.perf_counter(), found

    def worker(self, build: Build, *options: object) -> Service:
        return build.service("processor", *self.options, *options, directory=self.bench.directory)

    def disk_bytes(self) -> int:
        """Of one replica, before compaction."""
        return folder_bytes(
            self.bench.kafka.brokers[0].directory / "data", f"{self.log.settings.prefix}*/*.log"
        )


@contextlib.asynccontextmanager
async def fresh_topics(bench: Bench) -> AsyncIterator[Topics]:
    settings = KafkaSettings(bench.kafka.address, f"bench-{uuid.uuid4().hex[:8]}")
    reports = await find_topics(settings, create=True, partitions=PARTITIONS)
    log = await KafkaLog.open(settings)
    try:
        yield Topics(bench, log)
    finally:
        await log.close()
        async with admin_client(settings) as admin:
            await admin.delete_topics([report.name for report in reports])


@contextlib.asynccontextmanager
async def running(*workers: Process) -> AsyncIterator[None]:
    try:
        for worker in workers:
            worker.start(wait=False)
        yield
    except RuntimeError:
        print(workers[0].log[-3000:], file=sys.stderr)
        raise
    finally:
        for worker in workers:
            worker.kill()


async def until_checkpointed(log: Log) -> None:
    """Until every turn that is now in either kind of log has been folded and saved."""
    for partition, end in enumerate(await turn_ends(log)):
        before, moved_at = -1, time.perf_counter()
        while (position := await processed_position(log, partition)) < end:
            if position != before:
                before, moved_at = position, time.perf_counter()
            elif time.perf_counter() - moved_at > _STALLED_S:
                raise BenchError(f"the fold stopped at {position} of {end} records")
            await asyncio.sleep(0.1)


async def turn_ends(log: Log) -> list[int]:
    return [(await log.bounds("turns", partition))[1] for partition in range(log.partitions)]


def _partitions_held(worker: Service) -> int:
    worker.wait_ready()
    return worker.get("/metrics").text.count("driftline_lag_records{")
