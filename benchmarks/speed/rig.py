"""Fresh topics on the benchmark's broker, and the means to fill and watch them."""

import asyncio
import contextlib
import itertools
import statistics
import sys
import time
import uuid
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.workloads import ROOT, Event, entries
from deploy.stack import Process, Service
from driftline.log.admin import admin_client, find_topics
from driftline.log.kafka import KafkaLog
from driftline.log.settings import KafkaSettings
from driftline.processor.owned import processed_position

PARTITIONS = 4

_LOAD_CHUNK = 20_000
_STALLED_S = 90


@dataclass(frozen=True)
class Bench:
    address: str
    directory: Path
    repeats: int
    scale: float
    """Multiplies every size, for a quick trial."""

    def sized(self, count: int) -> int:
        return max(1, round(count * self.scale))


class Topics:
    def __init__(self, bench: Bench, log: KafkaLog) -> None:
        self.bench = bench
        self.log = log
        self.sent = 0

    async def load(self, events: Iterable[Event]) -> None:
        remaining = iter(events)
        while chunk := entries(itertools.islice(remaining, _LOAD_CHUNK)):
            await self.log.append("turns", chunk)
            self.sent += len(chunk)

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
                raise RuntimeError(f"the worker stopped at {found} of {count:.0f} outputs")
            await asyncio.sleep(0.05)
        return time.perf_counter(), found

    async def until_checkpointed(self) -> None:
        for index, end in (await self.log.ends("turns", range(PARTITIONS))).items():
            while await processed_position(self.log, index) < end:  # noqa: ASYNC110
                await asyncio.sleep(0.2)

    def driftline(self, *options: object) -> Service:
        kafka = ["--kafka", self.bench.address, "--topic-prefix", self.log.settings.prefix]
        return Service("processor", *kafka, "--embeddings", "off", *options, directory=self.bench.directory)

    def peer(self, name: str) -> Process:
        prefix = self.log.settings.prefix
        command = [
            sys.executable,
            "-m",
            "benchmarks.speed.peers",
            name,
            self.bench.address,
            prefix,
            str(PARTITIONS),
        ]
        directory = self.bench.directory
        return Process(
            command, directory / f"{name}.log", lambda: True, env={"PYTHONPATH": str(ROOT)}, cwd=directory
        )


@contextlib.asynccontextmanager
async def fresh_topics(bench: Bench) -> AsyncIterator[Topics]:
    settings = KafkaSettings(bench.address, f"bench-{uuid.uuid4().hex[:8]}")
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


def resident_mb(process: Process) -> float:
    return psutil.Process(process.pid).memory_info().rss / 1e6


def spread(values: Sequence[float], digits: int = 0) -> str:
    """The median, and the range over the repeats."""
    return f"{statistics.median(values):,.{digits}f} ({min(values):,.{digits}f} to {max(values):,.{digits}f})"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n## {title}\n\n" + "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines), flush=True)
