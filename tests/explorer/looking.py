"""Checks that hold for the live page and for a report alike."""

from urllib.parse import quote

from playwright.sync_api import expect

from tests.explorer.runs import HOSTILE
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
    """The panel of that turn, once its text has come."""
    detail = page.get_by_test_id("turn-detail")
    expect(detail).to_have_attribute("data-turn", str(number))
    expect(detail).to_have_attribute("aria-busy", "false")
    return detail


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
    page.get_by_role("link", name=HOSTILE, exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE)
    expect(page.get_by_test_id("finding").first).to_contain_text("<img src=x")
    page.goto(base + run_hash(HOSTILE, 2))
    detail = expect_turn(page, 2)
    for title in ("Task", "Input", "Output", "Result", "Error", "Injected next"):
        assert block(page, title).text_content() == HOSTILE
    detail.get_by_text("All signals").click()
    page.locator(".u-over").first.hover()
    expect(page.locator(".chart-tip")).to_contain_text("<img src=x")
    assert page.title().startswith("</script><img")
    harmless()
    page.get_by_role("link", name="Compare with SANITIZED").click()
    expect(page.get_by_test_id("sanitized")).to_contain_text(f"{HOSTILE}2")
    harmless()
