"""Turns a second for one process: driftline against its peers, two workers against one, and a file audit."""

import asyncio
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import orjson
from xxhash import xxh3_64_intdigest

from benchmarks.speed.rig import PARTITIONS, Bench, Topics, fresh_topics, print_table, running, spread
from benchmarks.workloads import CORPUS, Event, interleaved_beliefs, real_traces
from deploy.stack import Service

Workload = Callable[[], Iterable[Event]]

NAMES = {
    "driftline": "driftline",
    "quix": "Quix Streams",
    "faust": "Plain Faust",
    "bare": "Bare aiokafka loop",
}
_AUDITS = {f"`driftline audit FILE --jobs {jobs}`": jobs for jobs in (1, 2)}

# The clock starts after this share of the outputs, so that start-up counts against nobody.
_WARM_UP = 0.1
# A worker that would need longer than this is measured for a sample of the time instead.
_LONGEST_S = 45
_SAMPLE_S = 8


def workloads(bench: Bench) -> dict[str, Workload]:
    found: dict[str, Workload] = {
        "2,000 interleaved belief runs": lambda: interleaved_beliefs(2000, bench.sized(60))
    }
    if (CORPUS / "traces").is_dir():
        found["Real traces"] = lambda: real_traces(bench.sized(6))
    else:
        print(f"No corpus at {CORPUS}, so the real traces are left out.", file=sys.stderr)
    return found


async def rate_of(topics: Topics) -> tuple[float, bool]:
    """Turns a second, and whether it got to the end."""
    await topics.until_outputs(1)
    began, first = await topics.until_outputs(topics.sent * _WARM_UP, _SAMPLE_S / 2)
    ended, last = await topics.until_outputs(topics.sent, _SAMPLE_S)
    if last < topics.sent and (last - first) / _SAMPLE_S * _LONGEST_S >= topics.sent - first:
        ended, last = await topics.until_outputs(topics.sent)
    return (last - first) / (ended - began), last >= topics.sent


async def _signals_digest(topics: Topics) -> int:
    digest = 0
    for index in range(PARTITIONS):
        async for records in topics.log.read("signals", index):
            digest += sum(xxh3_64_intdigest(record.value or b"") for record in records)
    return digest


async def measure(bench: Bench, name: str, workload: Workload) -> tuple[float, int | None]:
    """The rate, and a digest of the signals if they are all there."""
    async with fresh_topics(bench) as topics:
        await topics.load(workload())
        async with running(topics.driftline() if name == "driftline" else topics.peer(name)):
            rate, finished = await rate_of(topics)
        return rate, await _signals_digest(topics) if finished and name != "bare" else None


def write_turns(path: Path, events: Iterable[Event]) -> int:
    with path.open("wb") as file:
        return sum(1 for event in events if file.write(orjson.dumps(event) + b"\n"))


def audit_command(path: Path) -> list[str]:
    return [sys.executable, "-m", "driftline", "audit", str(path), "--format", "json", "--embeddings", "off"]


def _audit_rate(path: Path, turns: int, jobs: int) -> float:
    """Of the whole command, start-up included."""
    began = time.perf_counter()
    subprocess.run([*audit_command(path), "--jobs", str(jobs)], stdout=subprocess.DEVNULL, check=True)
    return turns / (time.perf_counter() - began)


async def against_peers(bench: Bench) -> None:
    for title, workload in workloads(bench).items():
        rates: dict[str, list[float]] = {name: [] for name in (*NAMES, *_AUDITS)}
        digests, path = set(), bench.directory / "turns.jsonl"
        turns = write_turns(path, workload())
        for _ in range(bench.repeats):
            for name in NAMES:
                rate, digest = await measure(bench, name, workload)
                rates[name].append(rate)
                digests |= {digest} - {None}
            for name, jobs in _AUDITS.items():
                rates[name].append(await asyncio.to_thread(_audit_rate, path, turns, jobs))
        if len(digests) > 1:
            raise RuntimeError("the workers published different signals, so their rates cannot be compared")
        names = NAMES | {name: name for name in _AUDITS}
        print_table(
            f"{title}, {turns:,} turns",
            ["Worker", "Turns a second", "driftline's rate over it"],
            [
                [
                    label,
                    spread(rates[name]),
                    spread([a / b for a, b in zip(rates["driftline"], rates[name], strict=True)], 2),
                ]
                for name, label in names.items()
            ],
        )


async def two_workers(bench: Bench) -> None:
    rates: dict[int, list[float]] = {1: [], 2: []}
    for _ in range(bench.repeats):
        for count, found in rates.items():
            async with fresh_topics(bench) as topics:
                workers = [topics.driftline("--session-timeout", 120) for _ in range(count)]
                async with running(*workers):
                    # They share out the partitions first, and then sleep while the topic is filled.
                    while not all([await asyncio.to_thread(_holds, w, PARTITIONS // count) for w in workers]):  # noqa: ASYNC110
                        await asyncio.sleep(0.2)
                    for worker in workers:
                        worker.signal(signal.SIGSTOP)
                    await topics.load(interleaved_beliefs(2000, bench.sized(60)))
                    for worker in workers:
                        worker.signal(signal.SIGCONT)
                    found.append((await rate_of(topics))[0])
    gain = statistics.median(rates[2]) / statistics.median(rates[1])
    rows = [[1, spread(rates[1]), ""], [2, spread(rates[2]), f"{gain:.2f}"]]
    print_table("Two workers against one", ["Workers", "Turns a second", "Gain"], rows)


def _holds(worker: Service, partitions: int) -> bool:
    worker.wait_ready()
    return worker.get("/metrics").text.count("driftline_lag_records{") == partitions
