"""Brokers with settings of their own. Each takes long to start, so only `make chaos` runs these."""

import contextlib
import subprocess

import pytest

from deploy.stack import KafkaCluster, tool
from tests.support import wait_until
from tests.support.harness import Where, post, summary_when
from tests.support.runs import steady

pytestmark = pytest.mark.drill


def test_a_worker_names_each_setting_that_stops_it_and_recovers(tmp_path):
    wrong = {
        "offsets.topic.replication.factor": 3,
        "group.min.session.timeout.ms": 6000,
        "transaction.state.log.replication.factor": 3,
    }
    with KafkaCluster(tmp_path, properties=wrong) as cluster:
        server, broker = Where.on_kafka(cluster.address, "small").serve(), cluster.brokers[0]
        with contextlib.ExitStack() as running:
            running.push(server.start(wait=False))
            for setting, value in wrong.items():
                wait_until(lambda setting=setting: setting in server.log, 120, what=lambda: server.log)
                wait_until(lambda: server.get("/healthz").status_code == 503)
                broker.config.write_text(
                    broker.config.read_text().replace(f"{setting}={value}", f"{setting}=1")
                )
                broker.restart()
            server.wait_ready()
            post(server, steady("r", 3))
            summary_when(server, "r", turns=3)
            assert server.get("/healthz").status_code == 200


def test_a_partition_that_was_quiet_until_kafka_forgot_it_counts_its_next_turn_once(tmp_path):
    forgetful = {
        "transactional.id.expiration.ms": 10_000,
        "transaction.remove.expired.transaction.cleanup.interval.ms": 500,
    }
    with KafkaCluster(tmp_path, properties=forgetful) as cluster:
        where, turns = Where.on_kafka(cluster.address, "quiet"), steady("r", 2)
        with where.serve() as server:
            post(server, turns[:1])
            summary_when(server, "r", turns=1)
            wait_until(lambda: not transactional_ids(cluster), interval=1)
            post(server, turns[1:])
            summary_when(server, "r", turns=2)
            assert server.metric("driftline_turns_total") == len(where.published("signals")) == 2
            assert server.stop() == 0
        assert "starts again" in server.log and "Traceback" not in server.log


def transactional_ids(cluster):
    """Those that the broker remembers. It writes a record with no value when it forgets one."""
    command = [
        tool("kcat"),
        "-C",
        "-e",
        "-q",
        "-b",
        cluster.address,
        "-t",
        "__transaction_state",
        "-f",
        "%k %S;;",
    ]
    records = subprocess.check_output(command, timeout=60).split(b";;")[:-1]
    return [key for key, size in dict(record.rsplit(b" ", 1) for record in records).items() if size != b"-1"]
