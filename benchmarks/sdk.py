"""What reporting a 1 kB turn costs its caller, with the server up and down: `python -m benchmarks.sdk`.

Each call is timed on its own by the wall clock, so waiting for the sender's thread is included.
Exits 1 if a client's mean reaches the budget.
"""

import argparse
import logging
import socket
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import orjson

from deploy.stack import Service
from driftline import Client, ResonanceCorridor

BUDGET_US = 50.0
TURNS_PER_RUN = 100


class Result(NamedTuple):
    case: str
    mean_us: float
    median_us: float
    p99_us: float
    sent: int
    pending: int
    dropped: int


def output(step: int) -> str:
    belief = {"step": step, "claim": "", "stance": "support", "confidence": 0.5, "evidence_ids": [f"e{step}"]}
    return orjson.dumps(belief | {"claim": ("the cache is cold " * 60)[:940]}).decode()


def time_calls(start_run: Callable[[], Callable[..., object]], turns: int, rate: float) -> list[float]:
    """Paced by sleeping, as an agent waits for its model. A rate of 0 is a tight loop."""
    outputs = [output(step) for step in range(1, TURNS_PER_RUN + 1)]
    costs, began = [], time.perf_counter()
    for index in range(turns):
        if index % TURNS_PER_RUN == 0:
            report = start_run()
        if rate:
            time.sleep(max(0.0, began + index / rate - time.perf_counter()))
        text = outputs[index % TURNS_PER_RUN]
        before = time.perf_counter_ns()
        report("analyst", output=text, tokens=300, latency_s=0.8)
        costs.append((time.perf_counter_ns() - before) / 1000)
    return costs


def measure(case: str, url: str, turns: int, rate: float, *, up: bool, corridor: bool = False) -> Result:
    client = Client(url)
    watching = ResonanceCorridor(client=client)
    costs = time_calls(lambda: watching.watch().turn if corridor else client.run().turn, turns, rate)
    client.flush(60 if up else 0)
    stats = client.stats
    client.close(0)
    if up and (stats.pending or stats.rejected):
        raise SystemExit(f"{case}: the server did not take every turn: {stats}")
    mean, median, p99 = (
        statistics.mean(costs),
        statistics.median(costs),
        statistics.quantiles(costs, n=100)[-1],
    )
    return Result(case, mean, median, p99, stats.sent, stats.pending, stats.dropped)


@contextmanager
def dead_server(*, listening: bool) -> Iterator[str]:
    """A port of our own that refuses connections, or takes them and never answers."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        yield f"http://127.0.0.1:{port.getsockname()[1]}"


def measure_all(turns: int, rate: float) -> Iterator[Result]:
    def paced_and_tight(state: str, url: str) -> Iterator[Result]:
        yield measure(f"client, server {state}, {rate:g} turns/s", url, turns, rate, up=state == "up")
        yield measure(f"client, server {state}, tight loop", url, turns * 10, 0, up=state == "up")

    for state, listening in (("down", False), ("hung", True)):
        with dead_server(listening=listening) as url:
            yield from paced_and_tight(state, url)
    with (
        tempfile.TemporaryDirectory() as data,
        Service("serve", "--data", data, env={"DRIFTLINE_EMBEDDINGS": "off"}) as server,
    ):
        yield measure(
            f"corridor, server up, {rate:g} turns/s", server.url, turns, rate, up=True, corridor=True
        )
        yield from paced_and_tight("up", server.url)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--turns", type=int, default=5000, help="in a paced case; a tight loop has ten times more"
    )
    parser.add_argument("--rate", type=float, default=1000, help="turns a second in a paced case")
    options = parser.parse_args()
    logging.getLogger("driftline").setLevel(logging.ERROR)
    print(f"Microseconds for a turn whose output has {len(output(1))} bytes")
    print(f"{'':36}", *(f"{name:>8}" for name in ("mean", "median", "p99", "sent", "pending", "dropped")))
    over_budget = False
    for result in measure_all(options.turns, options.rate):
        print(
            f"{result.case:36}",
            *(f"{cost:8.1f}" for cost in result[1:4]),
            *(f"{count:8}" for count in result[4:]),
        )
        over_budget |= result.case.startswith("client") and result.mean_us >= BUDGET_US
    return int(over_budget)


if __name__ == "__main__":
    sys.exit(main())
