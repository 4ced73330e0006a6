"""From when a turn is due to be sent to when its finding is read from Kafka, at half of full load."""

import asyncio
import contextlib
import itertools
import statistics
import time

import orjson

from benchmarks.speed.rig import Bench, Topics, fresh_topics, print_table, running, spread
from benchmarks.speed.throughput import measure
from benchmarks.workloads import belief_run, entries, interleaved_beliefs
from driftline.log.base import Entry

_SECONDS = 15
_TICK_S = 0.02
_CLOSURE_TURN = 13


async def turn_to_finding(bench: Bench) -> None:
    full, _ = await measure(bench, "driftline", lambda: interleaved_beliefs(2000, bench.sized(60)))
    trials = [await _trial(bench, full / 2) for _ in range(bench.repeats)]
    cuts = [statistics.quantiles(trial, n=100, method="inclusive") for trial in trials]
    print_table(
        f"Turn to finding at {full / 2:,.0f} turns a second, {len(trials[0]):,} findings a repeat",
        ["p50, ms", "p99, ms", "Slowest, ms"],
        [
            [
                spread([each[49] for each in cuts]),
                spread([each[98] for each in cuts]),
                spread([*map(max, trials)]),
            ]
        ],
    )


def _ticks(bench: Bench, rate: float) -> list[list[Entry]]:
    """Each tick has its share of the background, and the turn on which one more run closes."""
    count, share = bench.sized(round(_SECONDS / _TICK_S)), round(rate * _TICK_S)
    background = interleaved_beliefs(2000, 10**6)
    return [
        entries(itertools.islice(background, max(0, share - _CLOSURE_TURN)))
        + entries(itertools.islice(belief_run(f"probe-{tick}", drifts=True), _CLOSURE_TURN))
        for tick in range(count)
    ]


async def _trial(bench: Bench, rate: float) -> list[float]:
    ticks = _ticks(bench, rate)
    async with fresh_topics(bench) as topics, running(worker := topics.driftline()):
        await asyncio.to_thread(worker.wait_ready)
        listening = asyncio.Event()
        arrivals = asyncio.create_task(_finding_times(topics, len(ticks), listening))
        await listening.wait()
        began, sends = time.perf_counter(), []
        for tick, batch in enumerate(ticks):
            await asyncio.sleep(began + tick * _TICK_S - time.perf_counter())
            sends.append(asyncio.create_task(topics.log.append("turns", batch)))
        await asyncio.gather(*sends)
        found = await asyncio.wait_for(arrivals, 120)
    return [(at - began - tick * _TICK_S) * 1000 for tick, at in found.items()]


async def _finding_times(topics: Topics, count: int, listening: asyncio.Event) -> dict[int, float]:
    found: dict[int, float] = {}
    async with contextlib.aclosing(topics.log.follow("findings")) as batches:
        while len(found) < count:
            for record in await anext(batches):
                name, _, tick = orjson.loads(record.value or b"")["run_id"].partition("-")
                if name == "probe":
                    found.setdefault(int(tick), time.perf_counter())
            listening.set()
    return found
