"""The time and memory that `driftline fleet` takes on a log of many runs."""

import asyncio
import time
from pathlib import Path

import msgspec

from benchmarks.speed.bench import Bench, Figures
from benchmarks.speed.builds import Build
from benchmarks.speed.usage import run_command
from driftline.audit.offline import audit_turns
from driftline.events.outputs import Location
from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from driftline.lab.releases import release_runs
from driftline.log.base import Entry
from driftline.log.connect import open_log

_AT_ONCE = 5000


def many_runs(bench: Bench) -> None:
    """The log holds the demo's summaries again and again, under new ids. `fleet` reads nothing else."""
    with bench.scratch() as folder:
        asyncio.run(_fill(folder, runs := bench.sized(100_000)))

        def trial(build: Build) -> Figures:
            usage = run_command(build, "fleet", "--data", folder, "--format", "json")
            return {"Seconds": usage.seconds, "CPU, s": usage.cpu_s, "Peak memory, MB": usage.peak_mb}

        bench.measure(f"{runs:,} runs", trial, needs="fleet")


async def _fill(folder: Path, runs: int) -> None:
    now = time.time()
    turns = (validate_turn(turn) for run, _ in release_runs("bench", now) for turn in run)
    summaries, place = list(audit_turns(turns, Policy())), Location(0, 0, 0, now, now, "ended", [], "")
    async with open_log(folder) as log:
        for start in range(0, runs, _AT_ONCE):
            copies = (
                msgspec.structs.replace(summaries[index % len(summaries)], run_id=f"run-{index}", log=place)
                for index in range(start, min(runs, start + _AT_ONCE))
            )
            await log.append("runs", [Entry(run.run_id.encode(), msgspec.json.encode(run)) for run in copies])
