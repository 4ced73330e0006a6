"""Injects faults under load, on three brokers and on the embedded log, until a check fails."""

import argparse
import asyncio
import itertools
import logging
import random
import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from benchmarks.chaos import drill
from benchmarks.chaos.faults import BROKER_FAULTS, EMBEDDED_FAULTS, NOTIFY_FAULTS, WORKER_FAULTS
from deploy.stack import KafkaCluster

_OPEN_TO_ALL = {"allow.everyone.if.no.acl.found": "true"}


def _shuffled(names: Iterable[str], count: int, seed: int, only: str) -> list[str]:
    """Every kind comes once before any comes twice."""
    chosen = list(itertools.islice(itertools.cycle(name for name in names if only in name), count))
    random.Random(seed).shuffle(chosen)
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kafka-faults", type=int, default=46)
    parser.add_argument("--embedded-faults", type=int, default=14)
    parser.add_argument("--only", default="", help="Only the faults whose names hold this text.")
    options = parser.parse_args()
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)

    directory, seed, turns = Path(tempfile.mkdtemp(prefix="driftline-chaos-")), options.seed, 0
    count = 0
    try:
        if faults := _shuffled(EMBEDDED_FAULTS | NOTIFY_FAULTS, options.embedded_faults, seed, options.only):
            count += len(faults)
            turns += asyncio.run(drill.embedded(directory, faults, seed))
        if faults := _shuffled(
            WORKER_FAULTS | BROKER_FAULTS | NOTIFY_FAULTS, options.kafka_faults, seed, options.only
        ):
            count += len(faults)
            with KafkaCluster(
                directory / "kafka", brokers=3, sasl_ssl=True, properties=_OPEN_TO_ALL
            ) as cluster:
                turns += asyncio.run(drill.on_kafka(cluster, directory, faults, seed))
    except BaseException:
        print(f"Seed {seed} failed. The logs are in {directory}.", file=sys.stderr)
        raise
    shutil.rmtree(directory)
    print(
        f"Seed {seed}: {count} faults, {turns:,} turns acknowledged, each in its run's result exactly once."
    )


main()
