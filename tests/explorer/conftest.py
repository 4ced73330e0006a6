import pytest
from playwright.sync_api import expect

from tests.explorer.runs import gallery, send
from tests.support import Service

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Holds the gallery. A test that adds runs gives them a system of their own."""
    with Service("serve", "--data", tmp_path_factory.mktemp("explorer")) as service:
        send(service, gallery())
        yield service


@pytest.fixture
def page(browser):
    """Fails its test on an uncaught error or a breach of the Content-Security-Policy."""
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    problems = []

    def note(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            problems.append(message.text)

    page.on("console", note)
    page.on("pageerror", lambda error: problems.append(error.stack))
    yield page
    page.context.close()
    assert not problems
