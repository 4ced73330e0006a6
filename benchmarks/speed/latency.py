"""From when a turn is due to be sent to when its finding is read from Kafka, at shares of full load."""

import asyncio
import contextlib
import itertools
import statistics
import time
from functools import partial

import orjson

from benchmarks.speed.bench import Bench, Figures
from benchmarks.speed.builds import Build
from benchmarks.speed.throughput import drain
from benchmarks.speed.topics import Topics, fresh_topics, running
from benchmarks.speed.turns import belief_turns
from benchmarks.workloads import belief_run, entries, interleaved_beliefs
from driftline.log.base import Entry

_SHARES_OF_FULL_LOAD = (0.25, 0.5)
_SECONDS = 15
_TICK_S = 0.02
_CLOSURE_TURN = 13
_P99 = "To a finding, 99th percentile, ms"


def turn_to_finding(bench: Bench) -> None:
    full, _ = asyncio.run(drain(bench, belief_turns(bench)))
    for share in _SHARES_OF_FULL_LOAD:
        ticks = _ticks(bench, rate := full.a_second * share)
        load = f"{share:.0%} load: {rate:,.0f} turns a second, {len(ticks):,} findings"
        bench.measure(load, partial(_trial, bench, ticks), [_P99])


def _ticks(bench: Bench, rate: float) -> list[list[Entry]]:
    """Each tick has its share of the background, and the turn on which one more run closes."""
    count, share = max(2, bench.sized(round(_SECONDS / _TICK_S))), round(rate * _TICK_S)
    background = interleaved_beliefs(2000, 10**6)
    return [
        entries(itertools.islice(background, max(0, share - _CLOSURE_TURN)))
        + entries(itertools.islice(belief_run(f"probe-{tick}", drifts=True), _CLOSURE_TURN))
        for tick in range(count)
    ]


async def _trial(bench: Bench, ticks: list[list[Entry]], build: Build) -> Figures:
    async with fresh_topics(bench) as topics, running(worker := topics.worker(build)):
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
    delays = [(at - began - tick * _TICK_S) * 1000 for tick, at in found.items()]
    return {
        "To a finding, median, ms": statistics.median(delays),
        _P99: statistics.quantiles(delays, n=100, method="inclusive")[-1],
        "To a finding, slowest, ms": max(delays),
    }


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
