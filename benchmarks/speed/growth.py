"""What must not grow: time for each turn, memory, a scrape, and the cost of a longer file."""

import asyncio
import itertools
import statistics
import subprocess
import time

import psutil

from benchmarks.folding import fold
from benchmarks.speed.rig import Bench, fresh_topics, print_table, resident_mb, running, spread
from benchmarks.speed.throughput import audit_command, write_turns
from benchmarks.workloads import belief_run, interleaved_beliefs, short_runs
from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from driftline.observer.state import RunState
from driftline.processor.table import TrackedRun, encode_run

_SAMPLE_TURNS = 200


async def long_run(bench: Bench) -> None:
    marks = [10, 1000, 10_000, 100_000]
    times: dict[int, list[float]] = {mark: [] for mark in marks}
    sizes = {}
    for _ in range(bench.repeats):
        state, policy, costs = RunState("long", "bench"), Policy(), []
        for event in itertools.islice(belief_run("long", drifts=False), marks[-1] + _SAMPLE_TURNS):
            arrival, began = validate_turn(event), time.perf_counter()
            fold(state, arrival, policy)
            costs.append((time.perf_counter() - began) * 1e6)
            if state.turns in times:
                sizes[state.turns] = len(encode_run(TrackedRun(state)))
        for mark in marks:
            times[mark].append(statistics.median(costs[mark : mark + _SAMPLE_TURNS]))
    rows = [[f"{mark:,}", spread(times[mark], 1), f"{sizes[mark]:,}"] for mark in marks]
    print_table("One long run", ["Turn", "Microseconds to fold a turn", "State, bytes"], rows)


async def live_runs(bench: Bench) -> None:
    runs = bench.sized(100_000)
    async with fresh_topics(bench) as topics:
        await topics.load(interleaved_beliefs(runs, 13))
        async with running(worker := topics.driftline()):
            began, first = await topics.until_outputs(1)
            ended, last = await topics.until_outputs(topics.sent)
            rate = (last - first) / (ended - began)
            await topics.until_checkpointed()
            scrapes = []
            for _ in range(5):
                began = time.perf_counter()
                text = (await asyncio.to_thread(worker.get, "/metrics")).text
                scrapes.append(time.perf_counter() - began)
            series = sum(not line.startswith("#") for line in text.splitlines())
            memory, findings = resident_mb(worker), worker.metric("driftline_open_findings")
            recoveries = []
            for _ in range(bench.repeats):
                worker.kill()
                began = time.perf_counter()
                await asyncio.to_thread(worker.start)
                recoveries.append(time.perf_counter() - began)
            if worker.metric("driftline_open_findings") != findings:
                raise RuntimeError("the open findings changed across a restart")
    print_table(
        f"{runs:,} live runs of 13 turns, {findings:,.0f} with an open finding",
        ["Turns a second", "Resident memory, MB", "Scrape, s", "Series", "From SIGKILL to ready, s"],
        [[f"{rate:,.0f}", f"{memory:,.0f}", spread(scrapes, 2), series, spread(recoveries, 1)]],
    )


async def soak(bench: Bench) -> None:
    step, rows = bench.sized(200_000), []
    async with fresh_topics(bench) as topics, running(worker := topics.driftline()):
        for start in range(0, 5 * step, step):
            await topics.load(short_runs(step, 2, start))
            await topics.until_outputs(topics.sent)
            await topics.until_checkpointed()
            rows.append([f"{start + step:,}", f"{resident_mb(worker):,.0f}"])
    print_table("A soak of short runs that end", ["Runs so far", "Resident memory, MB"], rows)


async def longer_file(bench: Bench) -> None:
    rows, path = [], bench.directory / "turns.jsonl"
    for runs in (bench.sized(4000), bench.sized(40_000)):
        turns = write_turns(path, short_runs(runs, 20))
        seconds, peak = await asyncio.to_thread(_time_and_peak, [*audit_command(path), "--jobs", "1"])
        rows.append([f"{turns:,}", f"{runs:,}", f"{seconds:.1f}", f"{peak:,.0f}"])
    print_table(
        "Auditing a file ten times larger, in one process",
        ["Turns", "Runs", "Seconds", "Peak memory, MB"],
        rows,
    )


def _time_and_peak(command: list[str]) -> tuple[float, float]:
    # Sampled, because the peak that the system reports for a child starts at its parent's size.
    began, peak = time.perf_counter(), 0.0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            time.sleep(0.02)
            peak = max(peak, child.memory_info().rss / 1e6)
    if child.returncode:
        raise RuntimeError(f"the audit exited with {child.returncode}")
    return time.perf_counter() - began, peak
