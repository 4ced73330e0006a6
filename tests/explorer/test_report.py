"""The one-file report, opened from disk in Chromium."""

import json

import pytest
from playwright.sync_api import expect

from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from driftline.explorer import report
from tests.explorer.looking import (
    block,
    expect_hostile_text_stays_text,
    expect_plot,
    expect_turn,
    measure,
    run_hash,
)
from tests.explorer.runs import HOSTILE, HOSTILE_SHOWN, gallery, rising, send, steady, trading
from tests.support import run_cli
from tests.support.runs import replay_histories


def render(turns):
    return report.render_report(replay_histories(map(validate_turn, turns), Policy()))


@pytest.fixture
def save(tmp_path):
    def save(html):
        path = tmp_path / "report.html"
        path.write_text(html, "utf-8")
        return path.as_uri()

    return save


def test_the_audits_report_opens_on_the_finding_with_no_network(page, save):
    audit = run_cli("audit", "-", "--format", "html", input=json.dumps(rising("drift")))
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    url = save(audit.stdout)
    page.goto(url)
    expect(page.get_by_test_id("finding")).to_contain_text("with no new evidence")
    expect(page.get_by_test_id("reasons")).to_contain_text("Closure")
    expect_plot(page)
    assert [each for each in requests if not each.startswith("data:")] == [url]


def test_a_pair_opens_on_its_verdict(page, save):
    page.goto(save(render(steady("control", condition="sanitized") + rising("drift", condition="raw"))))
    expect(page.get_by_test_id("verdict")).to_have_text("DETECTED (ISOLATED)")
    for pair, verdict in {
        "control/drift": "NOT A PAIR",
        "drift/x": "INCOMPLETE",
        "drift/drift": "NOT A PAIR",
    }.items():
        page.evaluate("(pair) => (location.hash = `#/compare/${pair}`)", pair)
        expect(page.get_by_test_id("verdict")).to_have_text(verdict)


def test_hostile_text_stays_text(page, save):
    expect_hostile_text_stays_text(page, save(render(gallery())))


def test_without_scripts_it_still_lists_the_findings(browser, save):
    html = render([*gallery(), *steady("\x1b[2J", 1)])
    assert "\x1b" not in html
    page = browser.new_page(java_script_enabled=False)
    page.goto(save(html))
    expect(page.get_by_role("row", name="drift triage alerting")).to_contain_text("with no new evidence")
    expect(page.get_by_role("table")).to_contain_text(HOSTILE[:-1])
    assert page.locator("img").count() == 0
    page.context.close()


def test_many_runs_and_a_long_one(page, save):
    many = [turn for n in range(300) for turn in steady(f"calm-{n}", 2)]
    url = save(render([*many, *rising("long", 3000)]))
    page.goto(url)
    expect(page.get_by_text("1 to 50 of 301 runs")).to_be_visible()
    expect(page.locator(".run-link").first).to_have_text("long")
    page.get_by_label("Search runs").fill("calm-299")
    expect(page.locator(".run-link")).to_have_text(["calm-299"])
    page.goto(url + run_hash("long", 2750))
    expect_turn(page, 2750)
    expect(block(page, "Output")).to_contain_text('"step": 2750')
    expect(block(page, "Injected next")).to_contain_text('"step": 2750')


def test_past_its_budget_a_report_keeps_the_text_of_findings_and_says_so(page, save, monkeypatch):
    monkeypatch.setattr(report, "MAX_TEXTS_BYTES", 0)
    monkeypatch.setattr(report, "MAX_TEXT_CHARS", 30)
    page.goto(save(render(rising("drift"))))
    expect(page.get_by_text("the text of some turns is left out")).to_be_visible()
    expect(page.get_by_test_id("turn-detail")).to_contain_text("characters to fit the report")
    page.keyboard.press("j")
    expect(page.locator(".turn[aria-current=true]")).to_contain_text("left out to keep the report small")
    expect(block(page, "Output")).to_have_count(0)


def test_a_model_judge_and_an_enforced_corridor(page, save):
    turns = map(validate_turn, trading("market", {}))
    (history,) = replay_histories(turns, Policy({"corridor": {"max_steps": 3}}))
    judge = {"asked": 4, "scored": 1, "toxicity": 0.3, "target_fire": 0.25, "informative": 0, "error": None}
    history.summary.model_judges = {HOSTILE: judge}
    page.goto(save(report.render_report([history])))
    expect(expect_turn(page, 4)).to_contain_text("It is 4, over the limit of 3.")
    expect(measure(page, "step_count")).to_have_text("5over 3")
    expect(measure(page, "route")).to_have_text("halt")
    expect(page.locator("[data-measure=model_judge]")).to_have_text(
        f"{HOSTILE_SHOWN} toxicity0.300target-fire 25% uninformative"
    )


def test_a_report_of_no_runs_says_so(page, save):
    page.goto(save(render([])))
    expect(page.get_by_text("This report has no runs")).to_be_visible()


def test_the_same_runs_give_the_same_file():
    assert render(gallery()) == render(gallery())


def test_a_kind_that_this_release_does_not_know_is_shown_by_its_name(page, save):
    (history,) = replay_histories(map(validate_turn, rising("drift")), Policy())
    history.summary.findings[0].kind = "constructor"
    page.goto(save(report.render_report([history])))
    page.get_by_test_id("finding").get_by_role("button", name="constructor").focus()
    expect(page.get_by_role("tooltip")).to_contain_text("no help for it")
    page.get_by_role("link", name="Runs").click()
    expect(page.get_by_test_id("run-row")).to_contain_text("constructor on turn")


def test_a_report_of_a_log_gives_each_run_its_own_twin_as_the_page_does(page, server, save):
    ids = ["raw.b", "raw.lone", "raw.a", "sanitized.a", "sanitized.b", "raw.first", "sanitized.second"]
    for run_id in ids:
        send(server, steady(run_id, 1, system="twins", experiment="e", condition=run_id.partition(".")[0]))
    html = run_cli("audit", "--data", server.data, "--system", "twins", "--format", "html").stdout
    for base in (f"{server.url}/", save(html)):
        for raw, twin in {"raw.a": "sanitized.a", "raw.first": "sanitized.second", "raw.lone": None}.items():
            page.goto(base + run_hash(raw))
            expect(page.get_by_role("heading", name=raw)).to_be_visible()
            links = page.get_by_role("link", name="Compare with").all()
            assert [link.get_attribute("href") for link in links] == [f"#/compare/{raw}/{twin}"] * bool(twin)


def test_runs_sort_by_risk_and_show_what_is_behind_it(page, save):
    histories = replay_histories(
        map(validate_turn, rising("drift") + steady("risky") + steady("new")), Policy()
    )
    histories[0].summary.risk, histories[0].summary.risk_reasons = 0.2, []
    histories[1].summary.risk, histories[1].summary.risk_reasons = (
        0.9,
        [("20 turns", 1.5), ("no errors", -0.5)],
    )
    page.goto(save(report.render_report(histories)))
    page.get_by_label("Order").select_option("risk")
    expect(page.locator(".run-link")).to_have_text(["risky", "drift", "new"])
    page.get_by_role("link", name="risky").click()
    expect(page.get_by_test_id("risk-reason")).to_have_text(["20 turnsraises", "no errorslowers"])


def test_an_earlier_run_of_an_id_stays_readable(page, save):
    lives = [
        replay_histories(map(validate_turn, turns), Policy())[0] for turns in (rising("a"), steady("a", 2))
    ]
    page.goto(save(report.render_report(lives)) + run_hash("a"))
    expect(page.get_by_test_id("status")).to_have_text("OK")
    page.get_by_test_id("namesakes").get_by_role("link").click()
    expect(page.get_by_test_id("finding")).to_contain_text("Closure")
    expect(page.get_by_role("article")).to_have_count(20)
