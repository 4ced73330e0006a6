import os
import uuid
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from deploy.stack import KafkaCluster, tool

ROOT = Path(__file__).resolve().parents[1]
CORPUS = Path(os.environ.get("DRIFTLINE_CORPUS") or ROOT.parent / "shared" / "data").resolve()
RUNNING_BROKER = os.environ.get("DRIFTLINE_TEST_KAFKA")


@pytest.fixture(scope="session", autouse=True)
def _clean_environment():
    """A developer's own DRIFTLINE_* settings must not reach the commands under test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("DRIFTLINE_") and not name.startswith(("DRIFTLINE_TEST_", "DRIFTLINE_CORPUS")):
                patch.delenv(name)
        patch.setenv("DRIFTLINE_EMBEDDINGS", "off")
        yield


@pytest.fixture(scope="session")
def corpus():
    """The directory of recorded runs, which is kept outside the repository."""
    if not CORPUS.is_dir():
        pytest.skip(f"no corpus at {CORPUS}; set DRIFTLINE_CORPUS to run this test")
    return CORPUS


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """The address of a real broker, shared by all tests. Use `prefix` to keep out of the others' way."""
    if RUNNING_BROKER:
        if RUNNING_BROKER.rpartition(":")[0] not in ("127.0.0.1", "localhost", "[::1]"):
            pytest.fail(f"DRIFTLINE_TEST_KAFKA must be one broker on loopback, not {RUNNING_BROKER}")
        yield RUNNING_BROKER
        return
    cluster = KafkaCluster(tmp_path_factory.mktemp("kafka"), heap="1g").start()
    yield cluster.address
    cluster.kill()


# Playwright keeps an event loop running, which must be gone before a module of async tests starts.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=tool("chromium"))


@pytest.fixture
def prefix():
    """A value for --topic-prefix that no other test uses."""
    return f"test-{uuid.uuid4().hex[:12]}"
