"""The shipped configurations on a real Collector, which is built from main.go. Run by `make collector`."""

import os
import shutil
import subprocess
import time
import uuid
from pathlib import Path

import pytest

from deploy.stack.process import Process, free_port, http, port_is_free
from tests.gateway.spans import document, logged_loop
from tests.support import Service, wait_until

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
# Longer than the five minutes after which a Collector's defaults drop a batch.
OUTAGE_S = float(os.environ.get("DRIFTLINE_TEST_OUTAGE_S", "330"))

pytestmark = pytest.mark.timeout(1800)


@pytest.fixture(scope="module")
def program():
    directory = ROOT / ".cache" / "collector"
    directory.mkdir(parents=True, exist_ok=True)
    for name in ("main.go", "go.mod"):
        shutil.copy(HERE / name, directory)
    subprocess.run(["go", "build", "-mod=mod", "-o", "otelcol", "."], cwd=directory, check=True)
    return directory / "otelcol"


class Collector(Process):
    def __init__(self, program, config, directory, **env):
        self.port = free_port()
        changes = (
            f"receivers::otlp::protocols::http::endpoint=127.0.0.1:{self.port}",
            f"receivers::otlp::protocols::grpc::endpoint=127.0.0.1:{free_port()}",
            "service::telemetry::metrics::level=none",
        )
        command = [
            str(program),
            f"--config={ROOT / 'deploy' / config}",
            *(f"--set={each}" for each in changes),
        ]
        log = directory / "collector.log"
        super().__init__(command, log, lambda: not port_is_free(self.port), env=env, cwd=directory)

    def send_a_loop(self):
        spans, records = logged_loop(run_id := uuid.uuid4().hex)
        for signal, items in (("traces", spans), ("logs", records)):
            http.post(f"http://127.0.0.1:{self.port}/v1/{signal}", json=document(*items)).raise_for_status()
        return run_id


def assert_found(server, run_id):
    def gist():
        summary = server.get(f"/v1/runs/{run_id}").json()
        kinds = [finding["kind"] for finding in summary.get("findings", [])]
        return kinds, *map(summary.get, ("turns", "tool_calls", "tokens"))

    wait_until(lambda: gist() == (["loop"], 6, 5, 60), timeout=120, what=lambda: f"a loop, not {gist()}")


def test_over_http_through_an_outage_and_a_restart_of_the_collector(program, tmp_path):
    with Service("serve", "--data", "data", "--write-token", "secret", directory=tmp_path) as server:
        env = {"DRIFTLINE_URL": server.url, "DRIFTLINE_WRITE_TOKEN": "secret"}
        with Collector(program, "collector-http.yaml", tmp_path, **env) as collector:
            assert_found(server, collector.send_a_loop())
            server.stop()
            queued = [collector.send_a_loop()]
            collector.restart()
            queued.append(collector.send_a_loop())
            time.sleep(OUTAGE_S)
            server.start()
            for run_id in queued:
                assert_found(server, run_id)
            assert "deprecated" not in collector.log


def test_through_kafka_before_the_topic_exists_and_through_an_outage(program, tmp_path, kafka, prefix):
    env = {"DRIFTLINE_KAFKA": kafka, "DRIFTLINE_COLLECTOR_TOPIC": f"{prefix}-spans"}
    with Collector(program, "collector-kafka.yaml", tmp_path, **env) as collector:
        early = collector.send_a_loop()
        with Service("serve", "--topic-prefix", prefix, env=env, directory=tmp_path) as server:
            assert_found(server, early)
            server.stop()
            queued = [collector.send_a_loop() for _ in range(3)]
            server.start()
            for run_id in queued:
                assert_found(server, run_id)
        assert "deprecated" not in collector.log
