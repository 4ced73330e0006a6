"""Measures the time from publishing a drifting run's turns to its page, with the shipped settings.

Run it as `python -m deploy.stack.time_to_page`.
"""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from deploy.stack import KafkaCluster, Service, tool
from deploy.stack.monitoring import Alertmanager, Prometheus
from deploy.stack.webhook import Webhook

RUNS = 40
PATIENCE_S = 120


def _publish(kafka: str, run_id: str) -> float:
    """With no key, so the turns take the longer way: they are forwarded to their run's partition."""
    beliefs = [
        {"claim": "C", "confidence": round(0.4 + 0.02 * n, 2), "evidence_ids": ["e"]} for n in range(1, 16)
    ]
    turns = [{"run_id": run_id, "agent": "A", "turn": n, "belief": b} for n, b in enumerate(beliefs, 1)]
    sent_at = time.time()
    command = [tool("kcat"), "-P", "-b", kafka, "-t", "driftline.turns"]
    subprocess.run(command, input="\n".join(map(json.dumps, turns)), text=True, check=True)
    return sent_at


def _delay(webhook: Webhook, run_id: str, sent_at: float) -> float:
    while not (pages := webhook.pages(alertname="DriftlineClosureOnset", run_id=run_id)):
        if time.time() - sent_at > PATIENCE_S:
            sys.exit(f"{run_id} did not page within {PATIENCE_S} s")
        time.sleep(0.1)
    return pages[0].received_at - sent_at


def main() -> None:
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        kafka = stack.enter_context(KafkaCluster(directory / "kafka")).address
        server = stack.enter_context(Service("serve", "--kafka", kafka, directory=directory))
        webhook = stack.enter_context(Webhook())
        alertmanager = stack.enter_context(Alertmanager(directory / "alertmanager", webhook.url))
        stack.enter_context(Prometheus(directory / "prometheus", [server.address], alertmanager.address))
        # Prometheus takes some seconds to find its targets, which is no part of the delay.
        _delay(webhook, "warm-up", _publish(kafka, "warm-up"))
        sent = {}
        for number in range(RUNS):
            time.sleep(random.uniform(0, 2.5))  # Spreads the runs over the scrape and rule intervals.
            sent[f"run-{number}"] = _publish(kafka, f"run-{number}")
        delays = sorted(_delay(webhook, run_id, at) for run_id, at in sent.items())
    median = statistics.median(delays)
    print(f"{RUNS} pages: least {delays[0]:.1f} s, median {median:.1f} s, most {delays[-1]:.1f} s")


if __name__ == "__main__":
    main()
