"""What a person does from the page, and the pages that look across runs."""

import re

from playwright.sync_api import expect

from tests.explorer.looking import act, fits_the_screen, run_hash
from tests.explorer.runs import ended, send, working


def test_feedback_sets_open_findings_apart_and_counts_the_false_ones(page, server):
    send(server, [turn for n in range(4) for turn in working(f"case-{n}", ["charge"], system="cases")])
    for run_id, verb, shown in (
        ("case-0", "Acknowledge", "Acknowledged"),
        ("case-1", "Resolve", "Resolved"),
        ("case-2", "Mark false", "Marked false"),
    ):
        page.goto(f"{server.url}/{run_hash(run_id)}")
        act(page, verb, "<b>It polls</b>")
        expect(page.get_by_test_id("status")).to_have_text(shown)
        expect(page.get_by_test_id("history")).to_have_text(re.compile(f"{shown}: Loop.*<b>It polls</b>"))
    assert server.get("/v1/runs/case-2").json()["findings"][0]["state"] == "false"

    page.goto(f"{server.url}/#/?system=cases")
    expect(page.locator(".run-link")).to_have_text(["case-3", "case-0", "case-1", "case-2"])
    expect(page.locator(".runs .critical")).to_have_count(1)
    page.get_by_role("button", name="Alerting 1").click()
    expect(page.locator(".run-link")).to_have_text(["case-3"])

    page.goto(f"{server.url}/#/findings?system=cases")
    expect(page.locator("[data-kind=loop]")).to_contain_text("25% false")
    expect(page.get_by_test_id("cause")).to_have_text(
        [re.compile("4 runs.*1 open.*Loop on charge.*first.*last")]
    )
    page.get_by_role("link", name="Loop on charge").click()
    expect(page.get_by_test_id("run-row")).to_have_count(4)


def test_each_finding_of_a_turn_can_be_answered_and_stays_first_once_it_is(page, server):
    send(server, working("costly", ["charge", "refund"], system="thrifty"))
    page.goto(f"{server.url}/{run_hash('costly')}")
    told = page.get_by_test_id("finding")
    expect(told).to_have_count(2)
    for words in ("Loop on turn", "budget"):
        act(page, "Mark false", within=told.filter(has_text=words))
        expect(told.filter(has_text=words)).to_contain_text("marked false")
    expect(page.get_by_test_id("suggestion")).to_contain_text("polling_tools")
    expect(page.get_by_test_id("other-finding")).to_contain_text("refund")


def test_a_stop_can_be_lifted_and_an_outcome_set(page, server):
    send(server, working("decided", system="decided"))
    page.goto(f"{server.url}/{run_hash('decided')}")
    page.get_by_role("button", name="Stop", exact=True).click()
    page.get_by_role("button", name="Stop the run").click()
    page.get_by_role("button", name="Let it go on").click()
    page.get_by_label("It failed").check()
    page.get_by_role("button", name="Set outcome").click()
    expect(page.get_by_test_id("outcome")).to_have_text("Failed")
    expect(page.get_by_test_id("history").locator("b")).to_have_text(
        ["Told to stop", "Allowed to go on", "Outcome: it failed"]
    )
    summary = server.get("/v1/runs/decided").json()
    assert (summary["outcome"], summary["gate"]) == (False, "CONTINUE")


def test_the_fleet_names_a_worse_release_and_the_tool_behind_it(phone, server):
    runs = [
        working(f"{release}-{n}", ["charge"] if n < stuck else [], system="fleet", tags={"release": release})
        for release, stuck in (("v1", 0), ("v2", 20))
        for n in range(30)
    ]
    send(server, [turn for run in runs for turn in ended(run)])
    phone.goto(f"{server.url}/#/fleet?by=release&system=fleet")
    headline = phone.get_by_test_id("headline")
    expect(headline).to_contain_text("v2 is worse than v1")
    loops = headline.locator("[data-measure=loop]")
    expect(loops).to_contain_text(re.compile(r"is 66.7% .* from 0%.*tool charge"))
    low, high = phone.locator("[data-trend=loop] circle").all()
    assert high.bounding_box()["y"] < low.bounding_box()["y"]
    assert fits_the_screen(phone)

    phone.get_by_label("Baseline").select_option("v2")
    phone.get_by_role("button", name="v1").click()
    expect(headline).to_contain_text("v1 is better than v2")
    phone.goto(f"{server.url}/#/fleet?by=release&system=fleet")
    loops.get_by_role("link").first.click()
    expect(phone.get_by_test_id("finding")).to_contain_text("charge")
