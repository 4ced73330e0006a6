"""A command loads only the libraries that its job needs."""

import re

import pytest

from tests.support import free_port, run_cli
from tests.support.harness import write_turns
from tests.support.runs import steady

SERVER = {"aiohttp", "aiokafka", "prometheus_client", "driftline.log.sqlite"}


@pytest.fixture
def loaded(tmp_path):
    def modules(command, *options):
        path = write_turns(tmp_path / "turns.jsonl", steady("r1"))
        done = run_cli(command, path, *options, env={"PYTHONPROFILEIMPORTTIME": "1"})
        return set(re.findall(r"^import time:.*\| +(\S+)$", done.stderr, re.MULTILINE))

    return modules


def test_an_audit_of_files_loads_no_server_and_no_http_client(loaded):
    modules = loaded("audit", "--embeddings", "off")
    assert "driftline.observer.fold" in modules
    assert not modules & {*SERVER, "httpx", "rich"}


def test_sending_to_a_gateway_loads_no_policy_and_no_detector(loaded):
    modules = loaded("send", "--to", f"http://127.0.0.1:{free_port()}")
    assert "httpx" in modules
    assert not modules & {*SERVER, "driftline.events.policy", "driftline.observer.state"}
