"""The embedded log's size for each byte of turns, and the time to read a run."""

import statistics
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.speed.bench import Bench, Figures
from benchmarks.speed.builds import THIS_TREE, Build
from benchmarks.speed.server import on_embedded_log, turn_requests
from benchmarks.speed.turns import belief_turns
from benchmarks.workloads import Event, real_traces, short_runs
from driftline.log.connect import open_log

RATIO = "Disk over input"

_TURNS_A_REQUEST = 100


def embedded_log(bench: Bench) -> None:
    # One copy at any scale, since a second would compress against the first.
    loads = {"real turns": list(real_traces(1))} if bench.has_corpus("traces") else {}
    loads["belief turns, in runs of 60 at once"] = belief_turns(bench)
    loads["belief turns, in runs of 20 that end"] = list(short_runs(bench.sized(1500), 20))
    for name, events in loads.items():
        bench.measure(f"{len(events):,} {name}", partial(fill, bench, events), [RATIO])


async def fill(bench: Bench, events: Sequence[Event], build: Build) -> Figures:
    """The whole folder is measured, after a clean stop."""
    with bench.scratch() as data:
        outcome = await on_embedded_log(bench, build, turn_requests(events, _TURNS_A_REQUEST), data)
        figures = {RATIO: outcome.disk_bytes / outcome.bytes_sent}
        if build == THIS_TREE:
            run_ids = list(dict.fromkeys(event["run_id"] for event in events))
            figures["CPU to read a run by its key, ms"] = await _read_ms(
                data, run_ids[:: len(run_ids) // 50 + 1]
            )
    return figures


async def _read_ms(directory: Path, run_ids: Sequence[str]) -> float:
    """The median, in this process, as the explorer reads."""
    times = []
    async with open_log(directory, read_only=True) as log:
        for run_id in run_ids:
            began = time.process_time()
            assert [batch async for batch in log.read("turns", 0, key=run_id.encode())]
            times.append(time.process_time() - began)
    return 1000 * statistics.median(times)
