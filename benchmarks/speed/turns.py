"""Turns for each second of CPU: in the worker on Kafka, the embedded server and an audit of a file."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import orjson

from benchmarks.span_workloads import Request
from benchmarks.speed.bench import Bench, Figures
from benchmarks.speed.builds import BenchError, Build
from benchmarks.speed.server import through_server, turn_requests
from benchmarks.speed.topics import fresh_topics, running, until_checkpointed
from benchmarks.speed.usage import Usage, metered, run_command
from benchmarks.workloads import Event, interleaved_beliefs, real_traces

RATE = "Turns a CPU second"
PATIENT = ("--session-timeout", 120)
"""For a worker that sleeps while its topic is filled."""

_TURNS_A_REQUEST = 500


def belief_turns(bench: Bench) -> list[Event]:
    return list(interleaved_beliefs(bench.sized(1000), 60))


def workloads(bench: Bench) -> dict[str, list[Event]]:
    found = {"real turns": list(real_traces(bench.sized(3)))} if bench.has_corpus("traces") else {}
    found["belief turns"] = belief_turns(bench)
    return {f"{len(events):,} {name}": events for name, events in found.items()}


def write_turns(path: Path, events: Iterable[Event]) -> int:
    with path.open("wb") as file:
        return sum(1 for event in events if file.write(orjson.dumps(event) + b"\n"))


def audit(build: Build, path: Path, jobs: int = 1) -> Usage:
    return run_command(build, "audit", path, "--format", "json", "--jobs", jobs)


def every_runtime(bench: Bench) -> None:
    bench.note("An audit is measured whole. The others are without their start-up.")
    for name, events in workloads(bench).items():
        write_turns(path := bench.directory / "turns.jsonl", events)
        requests = turn_requests(events, _TURNS_A_REQUEST)
        bench.measure(f"{name}, the worker on Kafka", partial(_worker, bench, events), [RATE])
        bench.measure(f"{name}, the embedded server", partial(_server, bench, requests, len(events)), [RATE])
        bench.measure(f"{name}, `audit FILE`", partial(_audit, path, len(events)), [RATE])


async def _worker(bench: Bench, events: list[Event], build: Build) -> Figures:
    async with fresh_topics(bench) as topics, running(worker := topics.worker(build, *PATIENT)):
        await topics.warm_up([worker])
        with metered(worker.pid) as usage:
            await topics.load_behind([worker], events)
            await topics.until_outputs(topics.sent)
            await until_checkpointed(topics.log)
    return _figures(len(events), usage)


async def _server(bench: Bench, requests: list[Request], turns: int, build: Build) -> Figures:
    outcome = await through_server(bench, build, requests)
    if (folded := sum(run["turns"] for run in outcome.summaries.values())) < turns:
        raise BenchError(f"{build.name} folded {folded} of {turns} turns")
    return _figures(turns, outcome.usage)


def _audit(path: Path, turns: int, build: Build) -> Figures:
    return _figures(turns, audit(build, path))


def _figures(turns: int, usage: Usage) -> Figures:
    return {RATE: turns / usage.cpu_s, "Peak memory, MB": usage.peak_mb}
