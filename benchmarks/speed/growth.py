"""What must not grow: time for each turn, memory, a scrape, and the cost of a longer file."""

import asyncio
import itertools
import statistics
import time
from functools import partial
from pathlib import Path

from benchmarks.folding import fold
from benchmarks.speed.bench import Bench, Figures
from benchmarks.speed.builds import BenchError, Build
from benchmarks.speed.topics import fresh_topics, running, until_checkpointed
from benchmarks.speed.turns import RATE, audit, write_turns
from benchmarks.speed.usage import metered, resident_mb
from benchmarks.workloads import belief_run, interleaved_beliefs, short_runs
from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from driftline.observer.state import RunState
from driftline.processor.table import TrackedRun, encode_run

_SAMPLE_TURNS = 200
_MEMORY = "Resident memory, MB"


def long_run(bench: Bench) -> None:
    marks = sorted({10, *map(bench.sized, (1000, 10_000, 100_000))})

    def trial(_: Build) -> Figures:
        state, policy, costs, sizes = RunState("long", "bench"), Policy(), [], Figures()
        for event in itertools.islice(belief_run("long", drifts=False), marks[-1] + _SAMPLE_TURNS):
            arrival, began = validate_turn(event), time.perf_counter()
            fold(state, arrival, policy)
            costs.append((time.perf_counter() - began) * 1e6)
            if state.turns in marks:
                sizes[f"State at turn {state.turns:,}, bytes"] = len(encode_run(TrackedRun(state)))
        times = {
            f"Microseconds to fold turn {mark:,}": statistics.median(costs[mark : mark + _SAMPLE_TURNS])
            for mark in marks
        }
        return times | sizes

    bench.measure(f"{marks[-1]:,} belief turns", trial)


def live_runs(bench: Bench) -> None:
    runs = bench.sized(100_000)
    bench.measure(f"{runs:,} live runs of 13 turns", partial(_live_runs_trial, bench, runs), [_MEMORY])


async def _live_runs_trial(bench: Bench, runs: int, build: Build) -> Figures:
    async with fresh_topics(bench) as topics:
        await topics.load(interleaved_beliefs(runs, 13))
        async with running(worker := topics.worker(build)):
            await asyncio.to_thread(worker.wait_ready)
            with metered(worker.pid) as usage:
                first = await topics.outputs()
                await topics.until_outputs(topics.sent)
                await until_checkpointed(topics.log)
            began = time.perf_counter()
            text = (await asyncio.to_thread(worker.get, "/metrics")).text
            figures = {
                "Scrape, s": time.perf_counter() - began,
                "Series": sum(not line.startswith("#") for line in text.splitlines()),
                "Open findings": worker.metric("driftline_open_findings"),
                RATE: (topics.sent - first) / usage.cpu_s,
                _MEMORY: resident_mb(worker.pid),
            }
            worker.kill()
            began = time.perf_counter()
            await asyncio.to_thread(worker.start)
            figures["From SIGKILL to ready, s"] = time.perf_counter() - began
            if worker.metric("driftline_open_findings") != figures["Open findings"]:
                raise BenchError("the open findings changed across a restart")
    return figures


def soak(bench: Bench) -> None:
    step = bench.sized(200_000)

    async def trial(build: Build) -> Figures:
        figures = {}
        async with fresh_topics(bench) as topics, running(worker := topics.worker(build)):
            for start in range(0, 5 * step, step):
                await topics.load(short_runs(step, 2, start))
                await topics.until_outputs(topics.sent)
                await until_checkpointed(topics.log)
                figures[f"Resident memory after {start + step:,}, MB"] = resident_mb(worker.pid)
        return figures

    bench.measure(f"{5 * step:,} runs of 2 turns", trial)


def longer_file(bench: Bench) -> None:
    for runs in (bench.sized(4000), bench.sized(40_000)):
        turns = write_turns(path := bench.directory / "turns.jsonl", short_runs(runs, 20))
        bench.measure(f"{turns:,} turns in {runs:,} runs", partial(_audit_trial, path))


def _audit_trial(path: Path, build: Build) -> Figures:
    usage = audit(build, path)
    return {"CPU, s": usage.cpu_s, "Peak memory, MB": usage.peak_mb}
