import os
import uuid
from pathlib import Path

import hypothesis
import pytest

from deploy.stack import tool
from tests.support import broker

ROOT = Path(__file__).resolve().parents[1]
CORPUS = Path(os.environ.get("DRIFTLINE_CORPUS") or ROOT.parent / "shared" / "data").resolve()
RUNNING_BROKER = os.environ.get("DRIFTLINE_TEST_KAFKA")

# A test is `slow` if it has one of these fixtures, as a name or a parameter, or lies in one of these places.
SLOW_FIXTURES = {"kafka", "secure_kafka", "browser", "corpus"}
# These start servers, or go through a great many cases.
SLOW_FILES = (
    *("audit/test_verify.py", "benchmarks/", "cli/test_delete.py", "cli/test_send.py"),
    *("formats/spans/test_delivery.py", "gateway/test_access.py", "lab/test_study.py", "processor/"),
    *("sdk/test_processes.py", "sdk/test_with_server.py", "server/", "explorer/test_api.py"),
)
# The longest come first, so that no worker is left with a long file when the others have finished.
SLOW_PLACES = (
    "deploy/test_paging.py",
    "benchmarks/test_chaos.py",
    "frameworks/",
    "install/",
    "deploy/test_stack.py",
    "deploy/test_rules.py",
    "deploy/test_deploy.py",
    "processor/test_embeddings.py",
)

# The same examples on every run. To draw new ones: --hypothesis-profile default
hypothesis.settings.register_profile(
    "fixed", derandomize=True, deadline=None, suppress_health_check=list(hypothesis.HealthCheck)
)
hypothesis.settings.load_profile("fixed")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: needs a broker, a browser, other programs or the recorded runs")
    config.addinivalue_line("markers", "drill: too long for CI, and run only with `-m drill`")
    if not hasattr(config, "workerinput"):
        config.add_cleanup(broker.reserve())


def pytest_make_parametrize_id(val, argname):
    """Workers must agree on ids, and gzipped bytes hold the time."""
    return argname if isinstance(val, bytes) else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if config.option.markexpr != "drill":
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("drill")])
        items[:] = [item for item in items if not item.get_closest_marker("drill")]
    ranks = {}
    for item in items:
        path = item.path.relative_to(ROOT / "tests").as_posix()
        rank = next((i for i, place in enumerate(SLOW_PLACES) if path.startswith(place)), len(SLOW_PLACES))
        parameters = item.callspec.id.split("-") if hasattr(item, "callspec") else ()
        if rank < len(SLOW_PLACES) or SLOW_FIXTURES.intersection([*item.fixturenames, *parameters]):
            item.add_marker(pytest.mark.slow)
        if item.get_closest_marker("slow"):
            ranks[item.path] = rank
        elif path.startswith(SLOW_FILES):
            item.add_marker(pytest.mark.slow)
    items.sort(key=lambda item: ranks.get(item.path, len(SLOW_PLACES) + 1))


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
def kafka():
    """The address of a real broker, shared by all tests. Use `prefix` to keep out of the others' way."""
    if RUNNING_BROKER and RUNNING_BROKER.rpartition(":")[0] not in ("127.0.0.1", "localhost", "[::1]"):
        pytest.fail(f"DRIFTLINE_TEST_KAFKA must be one broker on loopback, not {RUNNING_BROKER}")
    return RUNNING_BROKER or broker.shared().address


@pytest.fixture(scope="session")
def secure_kafka():
    """The shared broker's listener for SASL over TLS."""
    return broker.shared().sasl_ssl


# Playwright keeps an event loop running, which must be gone before a module of async tests starts.
@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=tool("chromium"))


@pytest.fixture
def prefix():
    """A value for --topic-prefix that no other test uses."""
    return f"test-{uuid.uuid4().hex[:12]}"
