"""`python -m benchmarks.fleet`: the time and memory that `driftline fleet` takes on a log of many runs."""

import asyncio
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec
import typer

from driftline.audit.offline import audit_turns
from driftline.events.outputs import Location
from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from driftline.lab.releases import release_runs
from driftline.log.base import Entry
from driftline.log.connect import open_log

_AT_ONCE = 5000


def main(runs: int = 100_000) -> None:
    """The log holds the demo's summaries again and again, under new ids. `fleet` reads nothing else."""
    with tempfile.TemporaryDirectory(prefix="driftline-") as folder:
        asyncio.run(_fill(Path(folder), runs))
        began = time.perf_counter()
        command = [sys.executable, "-m", "driftline", "fleet", "--data", folder, "--format", "json"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        seconds, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = used.ru_utime + used.ru_stime
    print(f"{runs:,} runs: {seconds:.1f} s, {cpu:.1f} s of CPU, {used.ru_maxrss / 1024:.0f} MB at the peak")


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


if __name__ == "__main__":
    typer.run(main)
