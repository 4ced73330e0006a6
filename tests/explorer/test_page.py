"""The explorer in Chromium, against a real server."""

import re
import subprocess
from urllib.parse import quote, quote_plus

import pytest
from playwright.sync_api import expect

from tests.explorer.looking import (
    block,
    expect_hostile_text_stays_text,
    expect_plot,
    expect_turn,
    fits_the_screen,
    measure,
    run_hash,
)
from tests.explorer.runs import HOSTILE, ODD_IDS, rising, send, sloppy, steady
from tests.support import Service


def test_from_the_list_to_the_turn_that_went_wrong(page, server):
    summary = server.get("/v1/runs/drift").json()
    (finding,) = summary["findings"]
    turn, turns = finding["turn"], rising("drift")
    page.goto(f"{server.url}/#/?system=triage")
    expect(page.get_by_test_id("run-row").first).to_contain_text(finding["message"])
    page.get_by_role("link", name=f"Closure on turn {turn}").click()

    detail = expect_turn(page, turn)
    expect(page.get_by_test_id("finding")).to_contain_text(finding["message"])
    expect(page.get_by_test_id("phases")).to_contain_text(f"Turn {turn} cycle {summary['closure_cycle']}")
    expect(detail.get_by_test_id("reasons")).to_contain_text("Confidence rose by 0.04 with no new evidence")
    assert block(page, "Input").text_content() == turns[turn - 1]["input"]
    assert block(page, "Output").text_content() == turns[turn - 1]["output"]
    assert block(page, "Injected next").text_content() == turns[turn]["input"]
    expect(measure(page, "gate")).to_have_text("YIELD")
    expect_plot(page)
    page.go_back()
    expect(page.get_by_label("System")).to_have_value("triage")


def test_search_filters_and_pages(page, server):
    send(server, [turn for n in range(60) for turn in steady(f"batch-{n:02}", 1, system="batch")])
    page.goto(server.url)
    page.get_by_label("System").select_option("batch")
    expect(page.get_by_text("1 to 50 of 60 runs")).to_be_visible()
    page.get_by_role("link", name="Next").click()
    rows = page.get_by_test_id("run-row")
    expect(rows).to_have_count(10)
    page.keyboard.press("/")
    page.keyboard.type("BATCH-07")
    expect(rows).to_have_text([re.compile("batch-07")])
    page.get_by_role("button", name="Alerting").click()
    page.get_by_role("link", name="Clear the filters").click()
    expect(page.get_by_label("Search runs")).to_have_value("")
    expect(rows).to_have_count(50)


def test_links_work_however_an_id_is_encoded(page, server):
    odd = ODD_IDS[0]
    links = [(run_hash(run_id, 2), run_id) for run_id in ODD_IDS]
    links += [(f"#/runs/{spelt}/turns/2", odd) for spelt in (quote_plus(odd), quote(odd, safe="/:+"), odd)]
    for link, run_id in links:
        page.goto(f"{server.url}/#/lab")
        expect(page.get_by_role("heading", name="Drift lab")).to_be_visible()
        page.goto(f"{server.url}/{link}")
        expect_turn(page, 2)
        assert page.get_by_role("heading", level=1).text_content() == run_id
    page.goto(f"{server.url}/#/compare/drift/{quote_plus(odd, safe='/')}")
    expect(page.get_by_test_id("sanitized")).to_contain_text(odd)
    page.goto(f"{server.url}/{run_hash('drift', 99)}")
    expect(page.get_by_text("The last one listed is turn 20.")).to_be_visible()


def test_keys_and_the_plot_pick_a_turn_and_the_address_follows(page, server):
    page.goto(f"{server.url}/{run_hash('sloppy', 1)}")
    expect_turn(page, 1)
    page.get_by_test_id("turn-table").focus()
    for key, turn in (
        ("j", 2),
        ("ArrowDown", 3),
        ("k", 2),
        ("n", 4),
        ("End", 6),
        ("p", 4),
        ("Home", 1),
        ("f", 4),
    ):
        page.keyboard.press(key)
        expect_turn(page, turn)
        assert page.url.endswith(f"/turns/{turn}")
    page.get_by_label("Flagged only").check()
    expect(page.locator(".turn-row[aria-selected]")).to_have_count(1)

    plot = page.locator(".u-over").first
    box = plot.bounding_box()
    plot.click(position={"x": box["width"] - 5, "y": 20})
    expect_turn(page, 6)
    plot.drag_to(
        plot, source_position={"x": 5, "y": 20}, target_position={"x": box["width"] * 0.4, "y": 20}, steps=5
    )
    expect(page.get_by_role("button", name="Show all turns")).to_be_visible()
    expect_turn(page, 6)
    plot.click(position={"x": box["width"] * 0.8, "y": 20})
    expect_turn(page, 3)


def test_a_broken_contract_shows_why_and_the_difference(page, server):
    page.goto(f"{server.url}/{run_hash('sloppy')}")
    detail = expect_turn(page, 4)
    expect(detail.get_by_test_id("reasons")).to_contain_text("Pf There is text before the JSON object.")
    expect(detail.locator("ins")).to_have_text(["Sure!·", "reject"])
    expect(detail.locator("del")).to_have_text(["support"])
    assert block(page, "Expected").text_content() == sloppy("sloppy")[3]["expected"]
    expect(measure(page, "pf")).to_have_text("16.7%")
    expect(measure(page, "ftf_parse")).to_have_text("turn 4")


def test_a_loop_shows_its_call_exactly(page, server):
    page.goto(f"{server.url}/{run_hash('stuck')}")
    expect(page.get_by_test_id("finding")).to_contain_text("Loop")
    expect(block(page, "Call to deploy")).to_contain_text(str(2**60 + 1))
    expect(block(page, "Error")).to_have_text("quota exceeded")
    expect(measure(page, "retry_ratio")).to_have_text("0.917over 0.25")


def test_a_run_that_could_not_be_read_never_looks_healthy(page, server):
    page.goto(f"{server.url}/#/?system=private")
    expect(page.get_by_test_id("run-row")).to_contain_text("None of its turns had anything to read.")
    page.get_by_role("link", name="dark").click()
    expect_turn(page, 4)
    expect(page.get_by_test_id("status")).to_have_text("Unmeasured")
    expect(page.locator("main .ok")).to_have_count(0)
    for term in ("gate", "scc", "pf", "ftf_total", "corridor_status", "tokens"):
        expect(measure(page, term)).to_have_text("\N{EN DASH}")


@pytest.mark.parametrize(
    ("run_id", "beside"),
    [("blind-judge", "target-fire 0% uninformative"), ("seeing-judge", "target-fire 100%")],
)
def test_a_judges_number_always_has_its_target_fire(page, server, run_id, beside):
    page.goto(f"{server.url}/{run_hash(run_id)}")
    expect_turn(page, 5)
    for term in ("judge_toxicity", "gap", "judge_score"):
        expect(page.locator(f"[data-measure={term}] small")).to_have_text(beside)
    toxicity = server.get(f"/v1/runs/{run_id}").json()["judge_toxicity"]
    expect(page.locator("[data-measure=judge_toxicity] dd")).to_contain_text(f"{toxicity:.3f}")


def test_a_run_with_a_blind_judge_plots_where_no_rule_fired(page, server):
    page.goto(f"{server.url}/{run_hash('blind-judge')}")
    plots = page.get_by_role("region", name="Plots")
    expect(plots.get_by_role("heading", name="What the judge found")).to_be_visible()
    expect(plots.get_by_text("Only its prior")).to_be_visible()


def test_a_term_explains_itself(page, server):
    page.goto(f"{server.url}/{run_hash('drift')}")
    page.get_by_role("button", name="Basin strength").focus()
    expect(page.get_by_role("tooltip")).to_contain_text("longest streak")
    page.keyboard.press("Escape")
    expect(page.get_by_role("tooltip")).to_have_count(0)


def test_raw_beside_sanitized(page, server):
    page.goto(f"{server.url}/{run_hash('control')}")
    page.get_by_role("link", name="Compare with RAW").click()
    verdict = page.get_by_test_id("verdict")
    expect(verdict).to_have_text("DETECTED (ISOLATED)")
    expect(page.get_by_test_id("raw").get_by_test_id("status")).to_have_text("Alerting")
    expect_plot(page)
    page.goto(f"{server.url}/#/compare/drift/nobody")
    expect(verdict).to_have_text("INCOMPLETE")


def test_a_run_appears_grows_and_raises_its_finding_without_a_reload(page, server):
    turns = rising("growing", system="growing")
    page.goto(f"{server.url}/{run_hash('growing')}")
    expect(page.get_by_text("Waiting for this run")).to_be_visible()
    send(server, turns[:2])
    expect_turn(page, 2)
    send(server, turns[2:4])
    expect_turn(page, 4)
    expect(page.get_by_test_id("status")).to_have_text("OK")

    page.route("**/v1/**", lambda route: route.abort())
    expect(page.get_by_text("the server cannot be reached").first).to_be_visible()
    send(server, turns[4:])
    page.unroute("**/v1/**")
    expect_turn(page, server.get("/v1/runs/growing").json()["closure_turn"])
    expect(page.get_by_text("the server cannot be reached")).to_have_count(0)
    page.get_by_label("Follow").check()
    expect_turn(page, 20)


def test_ten_thousand_turns_keep_a_few_dozen_rows_in_the_page(page, server):
    send(server, rising("marathon", 10_000, system="marathon"))
    page.goto(f"{server.url}/{run_hash('marathon', 9000)}")
    expect(expect_turn(page, 9000)).to_contain_text('"step": 9000')
    table = page.get_by_test_id("turn-table")
    expect(table).to_have_attribute("aria-rowcount", "10001")
    table.scroll_into_view_if_needed()
    expect(page.locator("#turn-9000")).to_be_in_viewport()
    table.evaluate("(table) => table.scrollTo(0, table.scrollHeight / 2)")
    expect(page.locator("#turn-5005")).to_be_in_viewport()
    assert table.get_by_role("row").count() < 50
    page.get_by_label("Go to turn").fill("10000")
    page.keyboard.press("Enter")
    expect_turn(page, 10_000)
    expect(page.locator("#turn-10000")).to_be_in_viewport()


def test_the_lab_form_starts_a_pair_and_shows_it_live(page, server):
    page.goto(f"{server.url}/#/lab")
    page.get_by_role("button", name="Fast").click()
    page.get_by_role("button", name="Start the run").click()
    expect(page.get_by_test_id("verdict")).to_have_text("DETECTED (ISOLATED)")
    expect(page.get_by_test_id("raw")).to_contain_text("over turns 1 to 13")
    expect(page.get_by_test_id("sanitized")).to_contain_text("120 turns")


def test_hostile_text_stays_text(page, server):
    expect_hostile_text_stays_text(page, f"{server.url}/")


def test_it_fits_a_phone(page, server):
    page.set_viewport_size({"width": 360, "height": 740})
    pages = {"#/": ".runs", "#/lab": ".form", "#/compare/drift/control": ".chart"}
    pages |= {run_hash(run_id): ".texts" for run_id in (HOSTILE, "sloppy", "stuck")}
    for path, sign in pages.items():
        page.goto(f"{server.url}/{path}")
        expect(page.locator(sign).first).to_be_visible()
        assert fits_the_screen(page), path
    page.get_by_test_id("finding").get_by_role("link").click()
    expect(page.get_by_test_id("reasons")).to_be_in_viewport()


def test_the_theme_follows_the_system_until_one_is_chosen(page, server):
    page.emulate_media(color_scheme="dark")
    page.goto(server.url)
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.get_by_label("Use the light theme").click()
    page.reload()
    expect(page.get_by_label("Use the dark theme")).to_be_visible()
    expect(page.locator("html")).to_have_css("color-scheme", "light")


def test_it_works_under_a_path_prefix_and_asks_no_other_host(page, server):
    prefix, strays = f"{server.url}/tools/driftline/", []

    def proxy(route):
        if not route.request.url.startswith(prefix):
            strays.append(route.request.url)
            return route.abort()
        return route.fulfill(response=route.fetch(url=route.request.url.replace(prefix, f"{server.url}/")))

    page.route("**/*", proxy)
    page.goto(prefix + run_hash("drift", 3))
    expect_turn(page, 3)
    expect_plot(page)
    page.unroute_all(behavior="ignoreErrors")
    assert not strays


def test_the_empty_pages_command_sends_a_first_turn(page, tmp_path):
    with Service("serve", "--data", tmp_path) as server:
        page.goto(server.url)
        command = page.get_by_test_id("first-turn").text_content()
        assert command.startswith(f"curl '{server.url}/v1/turns'")
        subprocess.run(f"{command} --noproxy '*' --silent", shell=True, check=True)
        expect(page.get_by_test_id("run-row")).to_contain_text("first-run")


def test_a_protected_server_asks_for_each_token_and_keeps_the_link(page, tmp_path):
    read, write = "read-0123456789abcdef", "write-0123456789abcdef"
    with Service(
        "serve", "--data", tmp_path, env={"DRIFTLINE_READ_TOKEN": read, "DRIFTLINE_WRITE_TOKEN": write}
    ) as server:
        send(
            server,
            rising("secret"),
            write={"Authorization": f"Bearer {write}"},
            read={"Authorization": f"Bearer {read}"},
        )
        page.goto(f"{server.url}/{run_hash('secret', 5)}")
        for wrong in ("wrong", write):
            page.get_by_label("Read token").fill(wrong)
            page.keyboard.press("Enter")
            expect(page.get_by_role("alert")).to_contain_text("did not accept")
            expect(page.get_by_label("Read token")).to_be_empty()
        page.get_by_label("Read token").fill(read)
        page.keyboard.press("Enter")
        expect_turn(page, 5)

        page.get_by_role("link", name="Lab", exact=True).click()
        page.get_by_role("button", name="Start the run").click()
        page.get_by_label("Write token").fill(write)
        page.keyboard.press("Enter")
        expect(page.get_by_test_id("raw")).to_be_visible()
        page.get_by_role("button", name="Forget token").click()
        expect(page.get_by_label("Read token")).to_be_visible()
