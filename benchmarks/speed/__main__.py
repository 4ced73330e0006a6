"""Runs the speed benchmarks on a broker of their own, and prints Markdown tables."""

import argparse
import asyncio
import logging
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.speed import growth, latency, throughput
from benchmarks.speed.rig import Bench
from deploy.stack import KafkaCluster

PARTS = {
    "peers": throughput.against_peers,
    "latency": latency.turn_to_finding,
    "workers": throughput.two_workers,
    "long-run": growth.long_run,
    "live-runs": growth.live_runs,
    "soak": growth.soak,
    "longer-file": growth.longer_file,
}
# These have modules of their own, and start what they need.
MODULES = ("gateway", "sdk", "explorer")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join([*PARTS, *MODULES])}; all by default")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every size")
    options = parser.parse_args()
    parts = options.parts or [*PARTS, *MODULES]
    if unknown := set(parts) - {*PARTS, *MODULES}:
        parser.error(f"there is no part {unknown.pop()}")
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)

    print(f"{os.cpu_count()} cores, Python {platform.python_version()}. Median (range) of {options.repeats}.")
    if on_kafka := [PARTS[part] for part in parts if part in PARTS]:
        with tempfile.TemporaryDirectory(prefix="driftline-bench-") as scratch:
            settings = {"log.segment.delete.delay.ms": 1000}
            with KafkaCluster(
                Path(scratch) / "kafka", properties=settings, heap="2g", quick_start=False
            ) as cluster:
                for part in on_kafka:
                    asyncio.run(part(Bench(cluster.address, Path(scratch), options.repeats, options.scale)))
    for module in (part for part in parts if part in MODULES):
        print(f"\n## {module}\n", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{module}"], check=True)


main()
