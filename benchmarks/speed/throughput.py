"""Turns a second for one process: driftline against its peers, and two processes against one."""

import os
import sys
import time
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from benchmarks.speed.bench import Bench, Figures
from benchmarks.speed.builds import THIS_TREE, BenchError, Build
from benchmarks.speed.topics import PARTITIONS, Topics, fresh_topics, running
from benchmarks.speed.turns import PATIENT, audit, belief_turns, workloads, write_turns
from benchmarks.speed.usage import TICK_S, cpu_seconds
from benchmarks.workloads import ROOT, Event
from deploy.stack import Process

_PEERS = {"quix": "Quix Streams", "faust": "plain Faust", "bare": "a bare loop"}
_HEADLINES = [f"The worker over {_PEERS[peer]}{how}" for peer in ("quix", "bare") for how in ("", ", by CPU")]

# A slower worker is measured on what it has done by then.
_LONGEST_S = 15


class Rate(NamedTuple):
    a_second: float
    a_cpu_second: float
    finished: bool


async def rate_of(topics: Topics, workers: Sequence[Process], events: list[Event]) -> Rate:
    """From a full topic to the last output, with start-up left out."""
    await topics.warm_up(workers)
    first, cpu_s = topics.sent, sum(cpu_seconds(worker.pid) for worker in workers)
    await topics.load_behind(workers, events)
    began = time.perf_counter()
    ended, last = await topics.until_outputs(topics.sent, _LONGEST_S)
    cpu_s = max(sum(cpu_seconds(worker.pid) for worker in workers) - cpu_s, TICK_S)
    if last == first:
        raise BenchError(f"{workers[0].log_path.stem} published nothing in {_LONGEST_S} s")
    return Rate((last - first) / (ended - began), (last - first) / cpu_s, last >= topics.sent)


async def drain(bench: Bench, events: list[Event], peer: str | None = None) -> tuple[Rate, int | None]:
    """The rate of this tree's worker or a peer, and a digest of the signals if they are all there."""
    async with fresh_topics(bench) as topics:
        async with running(worker := _peer(topics, peer) if peer else topics.worker(THIS_TREE, *PATIENT)):
            rate = await rate_of(topics, [worker], events)
        return rate, await _signals_digest(topics) if rate.finished and peer != "bare" else None


def _peer(topics: Topics, name: str) -> Process:
    settings, directory = topics.log.settings, topics.bench.directory
    arguments = [name, settings.address, settings.prefix, str(PARTITIONS)]
    return Process(
        [sys.executable, "-m", "benchmarks.speed.peers", *arguments],
        directory / f"{name}.log",
        lambda: True,
        env={"PYTHONPATH": f"{THIS_TREE.source}{os.pathsep}{ROOT}"},
        cwd=directory,
    )


async def _signals_digest(topics: Topics) -> int:
    digest = 0
    for index in range(PARTITIONS):
        async for records in topics.log.read("signals", index):
            digest += sum(xxh3_64_intdigest(record.value or b"") for record in records)
    return digest


def against_peers(bench: Bench) -> None:
    if find_spec("quixstreams") is None:
        raise BenchError("Quix Streams is not installed: `make bench` installs the extra `bench`")
    for name, events in workloads(bench).items():
        bench.measure(name, partial(_peers_trial, bench, events), _HEADLINES)


async def _peers_trial(bench: Bench, events: list[Event], _: Build) -> Figures:
    ours, digest = await drain(bench, events)
    figures = {"Turns a second, the worker": ours.a_second}
    for peer, name in _PEERS.items():
        theirs, their_digest = await drain(bench, events, peer)
        if len({digest, their_digest} - {None}) > 1:
            raise BenchError(f"{name} published other signals, so the rates cannot be compared")
        figures[f"Turns a second, {name}"] = theirs.a_second
        figures[f"The worker over {name}"] = ours.a_second / theirs.a_second
        figures[f"The worker over {name}, by CPU"] = ours.a_cpu_second / theirs.a_cpu_second
    return figures


def two_against_one(bench: Bench) -> None:
    events = belief_turns(bench)
    bench.measure(f"{len(events):,} belief turns, workers on Kafka", partial(_workers_trial, bench, events))
    for name, events in workloads(bench).items():
        write_turns(path := bench.directory / "turns.jsonl", events)
        bench.measure(f"{name}, `audit FILE --jobs`", partial(_jobs_trial, path, len(events)))


async def _workers_trial(bench: Bench, events: list[Event], build: Build) -> Figures:
    rates = []
    for count in (1, 2):
        async with fresh_topics(bench) as topics:
            workers = [topics.worker(build, *PATIENT) for _ in range(count)]
            async with running(*workers):
                rates.append((await rate_of(topics, workers, events)).a_second)
    return _gain(*rates)


def _jobs_trial(path: Path, turns: int, build: Build) -> Figures:
    return _gain(*(turns / audit(build, path, jobs).seconds for jobs in (1, 2)))


def _gain(one: float, two: float) -> Figures:
    return {"Turns a second, one": one, "Turns a second, two": two, "Gain": two / one}
