"""The short version of `make chaos`."""

import asyncio

import pytest

from benchmarks.chaos import checks, drill
from deploy.stack import KafkaCluster
from driftline.events.policy import Policy
from driftline.log.connect import open_log
from tests.support.harness import Where, post, summary_when
from tests.support.runs import drifting


@pytest.mark.timeout(600)
def test_kafka_survives_a_fault_at_each_step(tmp_path):
    faults = [
        "SIGKILL a worker between outputs and state",
        "SIGKILL a worker inside the state's transaction",
        "freeze a worker between outputs and state",
        "SIGKILL the gateway mid-request",
        "SIGKILL a worker between state and offset",
        "restart a broker",
    ]
    with KafkaCluster(tmp_path / "kafka") as cluster:
        assert asyncio.run(drill.on_kafka(cluster, tmp_path, faults, seed=1)) > 0


def test_the_embedded_log_survives_a_kill_and_full_disks(tmp_path):
    faults = [
        "SIGKILL the embedded server mid-request",
        "fill the embedded server's disk",
        "fill the temporary folder",
    ]
    assert asyncio.run(drill.embedded(tmp_path, faults, seed=1)) > 0


def test_the_checks_notice_a_turn_that_is_lost_doubled_or_changed(tmp_path, monkeypatch):
    turns = drifting("r", 16)

    async def check(acknowledged):
        async with open_log(tmp_path, read_only=True) as log:
            await checks.Checker(log, Policy(), {"r": acknowledged}).check([server], since=None)

    with Where(tmp_path).serve() as server:
        post(server, turns[:15])
        summary_when(server, "r", turns=15)
        asyncio.run(check(turns[:15]))
        monkeypatch.setattr(checks, "_PATIENCE_S", 0)
        wrong = {
            "15 of its 16": turns,
            "15 turns of 14": turns[:14],
            "without faults": [*turns[:14], {**turns[14], "output": ""}],
        }
        for complaint, acknowledged in wrong.items():
            with pytest.raises(AssertionError, match=complaint):
                asyncio.run(check(acknowledged))
