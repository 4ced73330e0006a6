"""The explorer in Chromium, against a real server."""

import re
import shutil
import subprocess
from urllib.parse import quote, quote_plus

import pytest
from playwright.sync_api import expect

from tests.explorer.looking import (
    act,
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
    expect(block(page, "Injected next")).to_have_text(turns[turn]["input"])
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


def test_back_from_a_run_the_list_is_where_it_was(page, server):
    send(server, [turn for n in range(40) for turn in steady(f"place-{n:02}", 3, system="places")])
    page.goto(f"{server.url}/#/?system=places")
    row = page.locator(".run-link").nth(35)
    for back in (page.go_back, page.get_by_role("link", name="Runs", exact=True).click):
        row.click()
        for turn in ("2", "1"):
            page.get_by_role("article").get_by_role("link", name=turn, exact=True).click()
            expect_turn(page, turn)
        back()
        expect(page.get_by_label("System")).to_have_value("places")
        expect(row).to_be_focused()
        expect(row).to_be_in_viewport()


def test_ids_with_one_long_prefix_can_be_told_apart(phone, server):
    ids = [f"{'customer-support-eu-west-' * 3}{n}" for n in (1, 2)]
    send(server, [turn for run_id in ids for turn in steady(run_id, 1, system="prefixed")])
    phone.goto(f"{server.url}/#/?system=prefixed")
    link = phone.get_by_role("link", name=ids[0])
    assert link.evaluate(
        "(link) => link.scrollWidth <= link.parentNode.clientWidth && link.clientWidth > 300"
    )


def test_an_odd_address_gets_a_plain_message_or_what_it_means(page, server):
    for address, words in {
        "#/?page=999": "There is no page 999",
        "#/?status=foo": "status is one of alerting, unmeasured, ok",
        "#/?condition=raw": "condition raw",
        "#/runs/drift/turns/0": "they are numbered from 1",
        "#/runs/drift/turns/x": "they are numbered from 1",
        "#/compare/drift/control/?utm=1": "DETECTED (ISOLATED)",
        "#/nowhere": "There is no such page",
    }.items():
        page.goto(f"{server.url}/{address}")
        expect(page.locator("main")).to_contain_text(words)
    for turn, ending in ((4, "?x=1"), (5, "/")):
        page.goto(f"{server.url}/{run_hash('drift', turn)}{ending}")
        expect_turn(page, turn)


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
    for key, turn in (
        ("j", 2),
        ("j", 3),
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
    page.get_by_label("Flagged").check()
    expect(page.get_by_role("article")).to_have_count(1)
    page.get_by_label("Flagged").uncheck()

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
    expect(page.locator(".chart").first).to_have_attribute("data-turns", "1-3")
    page.keyboard.press("End")
    expect(page.locator(".chart").first).to_have_attribute("data-turns", "4-6")


def test_a_finger_zooms_a_plot(phone, server):
    phone.goto(f"{server.url}/{run_hash('drift')}")
    phone.get_by_role("button", name="Plots and values").click()
    expect_plot(phone)
    plot = phone.locator(".u-over").first
    plot.scroll_into_view_if_needed()
    box, screen = plot.bounding_box(), phone.context.new_cdp_session(phone)
    for event, share in (("touchStart", 0.02), ("touchMove", 0.2), ("touchMove", 0.48), ("touchEnd", None)):
        points = [{"x": box["x"] + share * box["width"], "y": box["y"] + 30}] if share else []
        screen.send("Input.dispatchTouchEvent", {"type": event, "touchPoints": points})
    expect(phone.locator(".chart").first).to_have_attribute("data-turns", "1-10")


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
    expect(page.locator("#turn-1 [data-part=call]")).to_contain_text(str(2**60 + 1))
    page.locator("#turn-1").get_by_role("button", name="As sent").click()
    expect(block(page, "Call to deploy")).to_contain_text(str(2**60 + 1))
    expect(block(page, "Error")).to_have_text("quota exceeded")
    expect(measure(page, "retry_ratio")).to_have_text("0.917over 0.25")


def test_a_run_that_could_not_be_read_never_looks_healthy(page, server):
    (blind,) = server.get("/v1/runs/dark").json()["blind"]
    page.goto(f"{server.url}/#/?system=private")
    expect(page.get_by_test_id("run-row")).to_contain_text(blind["message"], ignore_case=True)
    page.get_by_role("link", name="dark").click()
    for words in (blind["message"], blind["cure"].replace("`", "")):
        expect(page.get_by_test_id("blind")).to_contain_text(words, ignore_case=True)
    expect(page.get_by_test_id("status")).to_have_text("Unmeasured")
    expect(page.locator("main .ok")).to_have_count(0)
    for term in ("gate", "scc", "pf", "ftf_total", "corridor_status", "tokens"):
        expect(measure(page, term)).to_have_text("\N{EN DASH}")


@pytest.mark.parametrize(
    ("run_id", "beside"),
    [("blind-judge", "target-fire 0% uninformative"), ("seeing-judge", "target-fire 100%")],
)
def test_a_judges_number_always_has_its_target_fire(page, server, run_id, beside):
    page.goto(f"{server.url}/{run_hash(run_id, 5)}")
    expect_turn(page, 5).get_by_role("button", name="As sent").click()
    for term in ("judge_toxicity", "gap", "judge_score"):
        expect(page.locator(f"[data-measure={term}] small")).to_have_text(beside)
    toxicity = server.get(f"/v1/runs/{run_id}").json()["judge_toxicity"]
    expect(page.locator("[data-measure=judge_toxicity] dd")).to_contain_text(f"{toxicity:.3f}")


def test_no_green_line_covers_a_judge_that_disagrees_with_the_proxy(page, server):
    page.goto(f"{server.url}/#/?q=harsh-judge")
    expect(page.get_by_test_id("run-row")).to_contain_text("The judge and the proxy disagree")
    expect(page.locator("main .ok")).to_have_count(0)
    page.get_by_role("link", name="harsh-judge").click()
    expect(page.get_by_test_id("doubt")).to_contain_text("The alert's limit on that gap is 0.2.")
    expect(page.locator("main .ok")).to_have_count(0)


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
    page.goto(f"{server.url}/#/compare/drift/stuck")
    expect(verdict).to_have_text("NOT A PAIR")
    expect(page.get_by_test_id("reason")).to_have_text("Their systems differ: 'triage' and 'release'.")
    expect(page.get_by_test_id("sanitized")).to_contain_text("Loop")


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
    page.set_viewport_size({"width": 1280, "height": 300})
    page.locator("#turn-4").scroll_into_view_if_needed()
    expect(page.get_by_text("the server cannot be reached").first).to_be_in_viewport()
    send(server, turns[4:])
    page.unroute("**/v1/**")
    expect(page.get_by_test_id("finding")).to_contain_text("Closure")
    expect(page.get_by_text("the server cannot be reached")).to_have_count(0)
    expect(page.get_by_label("Follow")).to_be_checked()
    expect(expect_turn(page, 20)).to_be_in_viewport()


def test_five_thousand_turns_keep_a_few_dozen_in_the_page(page, server):
    send(server, rising("marathon", 5000, system="marathon"))
    page.goto(f"{server.url}/{run_hash('marathon', 4000)}")
    expect(expect_turn(page, 4000)).to_contain_text('"step": 4000')
    expect(page.get_by_role("heading", name="5,000 turns", exact=True)).to_be_visible()
    assert page.get_by_role("article").count() < 50
    page.get_by_role("button", name="3,999 earlier turns").click()
    expect(page.locator("#turn-3999")).to_be_visible()
    page.locator("#turn-4029").scroll_into_view_if_needed()
    expect(page.locator("#turn-4050")).to_be_attached()
    page.get_by_label("Go to turn").fill("5000")
    page.keyboard.press("Enter")
    expect(expect_turn(page, 5000)).to_be_in_viewport()
    assert page.get_by_role("article").count() < 50


def test_the_lab_plays_a_pair_of_any_length_and_keeps_its_form_and_can_be_stopped(page, server):
    page.goto(f"{server.url}/#/lab")
    page.get_by_role("button", name="Fast").click()
    page.get_by_label("Turns").fill("20")
    page.get_by_role("button", name="Start the run").click()
    expect(page.get_by_test_id("verdict")).to_have_text("DETECTED (ISOLATED)")
    expect(page.get_by_test_id("raw")).to_contain_text("over turns 1 to 13")
    expect(page.get_by_test_id("raw")).to_contain_text("Never pages")
    expect(page.get_by_test_id("sanitized")).to_contain_text("20 turns")
    table = page.locator(".comparison tbody")
    expect(table.first).to_have_text(re.compile("What the verdict rests on.*Closure.*turn 13.*not reached"))
    expect(table.last).to_have_text(re.compile("do not show drift.*TSI"))

    page.go_back()
    expect(page.get_by_label("Turns")).to_have_value("20")
    expect(page.get_by_role("button", name="Fast")).to_have_attribute("aria-pressed", "true")
    page.get_by_label("Turns").fill("")
    page.get_by_role("button", name="Slow").click()
    page.get_by_role("button", name="Start the run").click()
    page.get_by_role("button", name="Stop the experiment").click()
    expect(page.get_by_test_id("raw")).to_contain_text("Ended")
    expect(page.get_by_test_id("verdict")).to_have_text("INCOMPLETE")
    expect(page.get_by_test_id("reason")).to_contain_text(re.compile(r"RAW is at turn \d+ of 120"))


def test_a_start_whose_reply_is_lost_may_have_started(page, server):
    page.goto(f"{server.url}/#/lab")
    page.get_by_label("Script").select_option("star")
    page.get_by_label("Turns").fill("1")
    page.route("**/explorer/lab", lambda route: (route.fetch(), route.abort()))
    page.get_by_role("button", name="Start the run").click()
    expect(page.get_by_role("alert")).to_contain_text("It may have started")
    page.get_by_role("link", name="see its runs").click()
    expect(page.get_by_test_id("run-row")).to_have_count(2)


def test_hostile_text_stays_text(page, server):
    expect_hostile_text_stays_text(page, f"{server.url}/")


def test_it_fits_a_phone(page, server):
    page.set_viewport_size({"width": 360, "height": 740})
    pages = {"#/": ".runs", "#/lab": ".form", "#/compare/drift/control": ".chart", "#/findings": ".causes"}
    pages |= {run_hash(run_id): ".turn pre" for run_id in (HOSTILE, "sloppy", "stuck")}
    for path, sign in pages.items():
        page.goto(f"{server.url}/{path}")
        expect(page.locator(sign).first).to_be_visible()
        assert fits_the_screen(page), path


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


def test_the_empty_pages_command_sends_a_first_turn_and_a_new_log_shows_nothing_of_the_old(page, tmp_path):
    with Service("serve", "--data", tmp_path / "data") as server:
        page.goto(server.url)
        command = page.get_by_test_id("first-turn").text_content()
        assert command.startswith(f"curl '{server.url}/v1/turns'")
        subprocess.run(f"{command} --noproxy '*' --silent", shell=True, check=True)
        expect(page.get_by_test_id("run-row")).to_contain_text("first-run")

        page.get_by_role("link", name="first-run").click()
        expect(page.get_by_role("article")).to_contain_text("The cache is the cause")
        page.route("**/v1/**", lambda route: route.abort())
        server.stop()
        shutil.rmtree(tmp_path / "data")
        server.start()
        send(server, [{"run_id": "first-run", "agent": "other", "output": "Something else"}])
        page.unroute("**/v1/**")
        expect(page.get_by_role("article")).to_contain_text("Something else")


def test_a_protected_server_asks_for_each_token_and_keeps_the_link(page, tmp_path):
    read, write, operator = (f"{right}-0123456789abcdef" for right in ("read", "write", "operator"))
    tokens = {
        "DRIFTLINE_READ_TOKEN": read,
        "DRIFTLINE_WRITE_TOKEN": write,
        "DRIFTLINE_OPERATOR_TOKEN": operator,
    }

    def offer(label, token):
        page.get_by_label(label).fill(token)
        page.get_by_label("Remember it").check()
        page.get_by_label(label).press("Enter")

    def stored():
        return set(page.evaluate("[localStorage, sessionStorage].flatMap(Object.values)"))

    with Service("serve", "--data", tmp_path, env=tokens) as server:
        headers = [{"Authorization": f"Bearer {token}"} for token in (write, read)]
        send(server, rising("secret"), None, *headers)
        page.goto(f"{server.url}/{run_hash('secret', 5)}")
        for wrong in ("wrong", write):
            offer("Read token", wrong)
            expect(page.get_by_role("alert")).to_contain_text("did not accept")
            expect(page.get_by_label("Read token")).to_be_empty()
            assert stored() == set()
        offer("Read token", read)
        expect_turn(page, 5)

        act(page, "Acknowledge")
        offer("Operator token", write)
        expect(page.get_by_role("alert")).to_contain_text("needs the operator")
        offer("Operator token", operator)
        expect(page.get_by_test_id("status")).to_have_text("Acknowledged")

        page.get_by_role("link", name="Lab", exact=True).click()
        page.get_by_role("button", name="Start the run").click()
        offer("Write token", write)
        expect(page.get_by_test_id("raw")).to_be_visible()
        assert stored() == {read, write, operator}

        second = page.context.new_page()
        second.goto(server.url)
        expect(second.get_by_test_id("run-row").first).to_be_visible()
        page.get_by_role("button", name="Forget token").click()
        for tab in (page, second):
            expect(tab.get_by_label("Read token")).to_be_visible()
        assert stored() == set()
