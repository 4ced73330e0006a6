import contextlib
import json

import pytest
from playwright.sync_api import expect

from driftline.explorer.index import RunIndex
from tests.explorer.runs import gallery, send
from tests.support import Service

expect.set_options(timeout=30_000)

SYSTEMS = {
    "expiring": {"lifecycle": {"idle_after_s": 0.1, "hold_findings_s": 0, "expire_after_s": 0.2}},
    "thrifty": {"budget": {"max_turns": 5}},
    "hanging": {"hang": {"after_s": 0.1}},
}
# The gallery's findings stay open however long the tests take.
POLICY = {"lifecycle": {"hold_findings_s": 80_000, "idle_after_s": 80_000}, "systems": SYSTEMS}


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Holds the gallery. A test that adds runs gives them a system of their own."""
    data = tmp_path_factory.mktemp("explorer")
    (data / "policy.yaml").write_text(json.dumps(POLICY))
    with Service("serve", "--data", data) as service:
        service.data = data
        send(service, gallery())
        yield service


@contextlib.contextmanager
def _watched_page(browser, **options):
    """Fails its test on an uncaught error or a breach of the Content-Security-Policy."""
    context, problems = browser.new_context(**options), []

    def note(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            problems.append(message.text)

    context.on("console", note)
    context.on("weberror", lambda failure: problems.append(failure.error.stack))
    yield context.new_page()
    context.close()
    assert not problems


@pytest.fixture
def page(browser):
    with _watched_page(browser, viewport={"width": 1280, "height": 900}) as page:
        yield page


@pytest.fixture
def phone(browser):
    with _watched_page(
        browser, viewport={"width": 390, "height": 760}, has_touch=True, is_mobile=True
    ) as page:
        yield page


@pytest.fixture
async def index():
    index = RunIndex()
    yield index
    await index.close()
