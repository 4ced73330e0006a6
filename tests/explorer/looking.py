"""Checks that hold for the live page and for a report alike."""

from urllib.parse import quote

from playwright.sync_api import expect

from tests.explorer.runs import HOSTILE, HOSTILE_SHOWN
from tests.support.command import invoke
from tests.support.harness import write_turns


def report_of(turns, directory):
    """The address of the audit's report on them."""
    report = directory / "report.html"
    audit = invoke("audit", write_turns(directory / "turns.jsonl", turns), "--format", "html")
    report.write_bytes(audit.stdout_bytes)
    return report.as_uri()


def run_hash(run_id, turn=None):
    return f"#/runs/{quote(run_id, safe='')}" + (f"/turns/{turn}" if turn else "")


def expect_turn(page, number):
    """That turn, once it is the selected one and its text has come."""
    turn = page.locator(f"#turn-{number}[aria-current=true][aria-busy=false]")
    expect(turn).to_be_visible()
    return turn


def act(page, verb, note="", within=None):
    """Marks the finding that is told in full."""
    finding = within or page.get_by_test_id("finding")
    finding.get_by_role("button", name=verb).click()
    finding.get_by_label("Note").fill(note)
    finding.get_by_role("button", name=verb).click()


def block(page, title):
    return page.locator(".block", has=page.get_by_role("heading", name=title, exact=True)).locator("pre")


def measure(page, term):
    return page.locator(f".cards [data-measure={term}] dd")


def expect_plot(page):
    """The first plot has the first agent's line on it, and is not just axes."""
    expect(page.locator(".chart canvas").first).to_be_visible()
    coloured = page.locator(".chart canvas").first.evaluate(
        """async (canvas) => {
            await new Promise(requestAnimationFrame);
            const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
            const blue = (red, at) => at % 4 === 0 && data[at + 3] > 100 && data[at + 2] - red > 120;
            return data.filter(blue).length;
        }"""
    )
    assert coloured > 20


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def expect_hostile_text_stays_text(page, base):
    def harmless():
        assert page.evaluate("window.hacked") is None
        expect(page.locator("main :is(img, script)")).to_have_count(0)

    page.goto(f"{base}#/?q=onerror")
    expect(page.locator(".run-link")).to_have_count(2)
    harmless()
    page.get_by_role("link", name=HOSTILE_SHOWN, exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE_SHOWN)
    expect(page.get_by_test_id("finding").first).to_contain_text("<img src=x")
    page.goto(base + run_hash(HOSTILE, 2))
    detail = expect_turn(page, 2)
    for title in ("Task", "Input", "Output", "Result", "Error", "Injected next"):
        assert block(page, title).text_content() == HOSTILE_SHOWN
    detail.get_by_text("All signals").click()
    page.locator(".u-over").first.hover()
    expect(page.locator(".chart-tip")).to_contain_text("<img src=x")
    assert page.title().startswith("</script><img")
    harmless()
    page.get_by_role("link", name="Compare with SANITIZED").click()
    expect(page.get_by_test_id("sanitized")).to_contain_text(f"{HOSTILE_SHOWN}2")
    harmless()
