"""`python -m benchmarks.disk`: the embedded log's size for each byte of turns, and the time to read a run."""

import asyncio
import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import orjson

from benchmarks.workloads import Event, interleaved_beliefs, real_traces, short_runs
from deploy.stack import Service
from deploy.stack.process import http
from driftline.log.connect import open_log
from driftline.processor.owned import processed_position

_TURNS_A_REQUEST = 100


def fill(directory: Path, events: Sequence[Event]) -> float:
    """Through a real server. Returns the bytes on disk, once all is folded, for each byte sent."""
    lines = [orjson.dumps(event) + b"\n" for event in events]
    with Service("serve", "--data", directory, "--embeddings", "off") as server:
        for start in range(0, len(lines), _TURNS_A_REQUEST):
            body = b"".join(lines[start : start + _TURNS_A_REQUEST])
            http.post(f"{server.url}/v1/turns", content=body).raise_for_status()
        asyncio.run(_until_folded(directory))
    return sum(path.stat().st_size for path in directory.iterdir()) / sum(map(len, lines))


async def _until_folded(directory: Path) -> None:
    async with open_log(directory, read_only=True) as log:
        _, end = await log.bounds("turns", 0)
        while await processed_position(log, 0) < end:  # noqa: ASYNC110
            await asyncio.sleep(0.1)


async def _read_ms(directory: Path, run_ids: Sequence[str]) -> float:
    """The median CPU time to read one run's turns by key, as the explorer does."""
    times = []
    async with open_log(directory, read_only=True) as log:
        for run_id in run_ids:
            began = time.process_time()
            assert [batch async for batch in log.read("turns", 0, key=run_id.encode())]
            times.append(time.process_time() - began)
    return 1000 * statistics.median(times)


def main() -> None:
    workloads = {
        "Recorded runs": real_traces(1),
        "Belief runs, 1,000 at once": interleaved_beliefs(1000, 60),
        "Belief runs of 20 turns": short_runs(1500, 20),
    }
    print("| Turns | Count | Disk / input | A run by key |\n| --- | --- | --- | --- |")
    for name, workload in workloads.items():
        if not (events := list(workload)):
            continue
        with tempfile.TemporaryDirectory() as directory:
            ratio = fill(Path(directory), events)
            run_ids = list(dict.fromkeys(event["run_id"] for event in events))
            milliseconds = asyncio.run(_read_ms(Path(directory), run_ids[:: len(run_ids) // 50 + 1]))
        print(f"| {name} | {len(events):,} | {ratio:.2f} | {milliseconds:.1f} ms |", flush=True)


if __name__ == "__main__":
    main()
