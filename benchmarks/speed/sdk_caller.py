"""Times each call of whichever SDK is importable, and prints the figures as JSON.

python sdk_caller.py URL TURNS RATE client|corridor up|down
"""

import json
import logging
import statistics
import sys
import time
from collections.abc import Callable

from driftline import Client, ResonanceCorridor

_TURNS_PER_RUN = 100


def _output(step: int) -> str:
    belief = {"step": step, "claim": "", "stance": "support", "confidence": 0.5, "evidence_ids": [f"e{step}"]}
    return json.dumps(belief | {"claim": ("the cache is cold " * 60)[:940]})


def _time_calls(start_run: Callable[[], Callable[..., object]], turns: int, rate: float) -> list[float]:
    """Paced by sleeping, as an agent waits for its model. A rate of 0 is a tight loop."""
    outputs = [_output(step) for step in range(1, _TURNS_PER_RUN + 1)]
    costs, began = [], time.perf_counter()
    for index in range(turns):
        if index % _TURNS_PER_RUN == 0:
            report = start_run()
        if rate:
            time.sleep(max(0.0, began + index / rate - time.perf_counter()))
        text = outputs[index % _TURNS_PER_RUN]
        before = time.perf_counter_ns()
        report("analyst", output=text, tokens=300, latency_s=0.8)
        costs.append((time.perf_counter_ns() - before) / 1000)
    return costs


def main(url: str, turns: str, rate: str, caller: str, server: str) -> None:
    logging.getLogger("driftline").setLevel(logging.ERROR)
    client = Client(url)
    corridor = ResonanceCorridor(client=client)
    start_run = corridor.watch if caller == "corridor" else client.run
    costs = _time_calls(lambda: start_run().turn, int(turns), float(rate))
    client.flush(60 if server == "up" else 0)
    stats = client.stats
    client.close(0)
    if server == "up" and (stats.pending or stats.rejected):
        sys.exit(f"the server did not take every turn: {stats}")
    figures = {
        "Mean, µs": statistics.mean(costs),
        "Median, µs": statistics.median(costs),
        "99th percentile, µs": statistics.quantiles(costs, n=100, method="inclusive")[-1],
        "Turns dropped": stats.dropped,
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
