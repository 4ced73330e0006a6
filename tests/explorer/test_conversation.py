"""A run as a person who was woken reads it."""

import re
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.explorer.looking import expect_turn, report_of, run_hash
from tests.explorer.runs import debate, ended, rising, send, working
from tests.support import wait_until
from tests.support.harness import Where, post

# Each character's left edge, for the first place where the text occurs in the element.
LEFT_EDGES = """(element, texts) => texts.map((text) => {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
        const at = walker.currentNode.data.indexOf(text);
        if (at < 0) continue;
        const range = new Range();
        range.setStart(walker.currentNode, at);
        range.setEnd(walker.currentNode, at + 1);
        return range.getBoundingClientRect().left;
    }
})"""


def test_it_reads_from_top_to_bottom_with_commands_laid_out(page, server):
    page.goto(f"{server.url}/{run_hash('thrice')}")
    expect(page.get_by_test_id("asked")).to_contain_text("Find out why checkout fails.")
    turn = page.locator("#turn-2")
    expect(turn.locator("[data-part=call] pre")).to_have_count(2)
    assert turn.locator("[data-part=call] pre").first.inner_text() == 'cd /srv\ngrep -c "error" app.log'
    result = turn.locator("[data-part=result] pre")
    assert result.inner_text().startswith("line 0\nline 1\n")
    expect(turn).not_to_contain_text(re.compile(r"empty|stderr|line 399|\\n"))
    turn.get_by_role("button", name="Show all").click()
    expect(result).to_contain_text("line 399")
    # With no box that scrolls, moving on shows the next turn from its first line.
    assert page.locator(".turn pre").evaluate_all(
        "(all) => all.every((e) => e.scrollHeight <= e.clientHeight)"
    )
    page.locator("#turn-2").get_by_role("link", name="2", exact=True).click()
    page.keyboard.press("j")
    expect(expect_turn(page, 3).locator("header")).to_be_in_viewport()


def test_a_loop_shows_its_real_size_with_its_repeats_folded(page, server):
    send(server, working("endless", ["charge"], calls=74, system="endless")[:-5])
    (finding,) = server.get("/v1/runs/endless").json()["findings"]
    page.goto(f"{server.url}/{run_hash('endless', finding['turn'])}")
    expect(page.get_by_test_id("extent")).to_contain_text("74 calls from turn 3 to turn 76, the run's latest")
    expect(page.get_by_label("Flagged").locator("..")).to_contain_text("74")
    fold = page.get_by_test_id("fold").last
    expect(fold).to_contain_text(
        f"Turns {finding['turn'] + 1} to 76: {76 - finding['turn']} more calls to charge"
    )
    assert page.get_by_role("article").count() < 8
    fold.click()
    expect(page.locator("#turn-20")).to_contain_text("In the loop")


def test_on_a_phone_a_link_shows_its_own_finding_and_turn_first(phone, server):
    findings = server.get("/v1/runs/thrice").json()["findings"]
    assert len(findings) == 3
    for finding in findings[1:]:
        phone.goto(f"{server.url}/{run_hash('thrice', finding['turn'])}")
        turn = expect_turn(phone, finding["turn"])
        expect(phone.get_by_test_id("finding")).to_contain_text(finding["tool"])
        for part in (phone.get_by_test_id("finding"), phone.get_by_test_id("asked"), turn.locator("header")):
            expect(part).to_be_in_viewport(ratio=0.99)
        expect(turn.get_by_role("heading", name=finding["tool"])).to_be_visible()


def test_a_hangs_link_shows_the_turn_before_the_call_that_has_not_ended(page, server):
    turns = working("hung", system="hanging")
    post(server, [*turns, turns[-1] | {"tool": {"name": "deploy"}, "call_started": True}])
    page.goto(f"{server.url}/{run_hash('hung', 3)}")
    expect(page.get_by_test_id("finding")).to_contain_text("called deploy on turn 3")
    expect(page.get_by_text("Turn 3 has not finished")).to_be_visible()
    expect(page.locator("#turn-2")).to_contain_text("grep -c")


def test_the_earlier_run_of_a_reused_id_stays_readable(page, server):
    send(server, working("nightly", ["charge"], system="expiring"))
    page.goto(f"{server.url}/{run_hash('nightly')}")
    expect(page.get_by_test_id("status")).to_have_text("Resolved")
    log = Where(server.data)
    with ThreadPoolExecutor() as thread:
        wait_until(lambda: any(b'"expire"' in r.value for r in thread.submit(log.records, "turns").result()))
    send(server, working("nightly", system="expiring"))
    expect(page.get_by_test_id("status")).to_have_text("OK")
    expect(page.get_by_role("article")).to_have_count(2)
    page.get_by_test_id("namesakes").get_by_role("link").click()
    expect(page.get_by_test_id("finding")).to_contain_text("charge")
    expect(page.locator("#turn-3")).to_contain_text("quota exceeded")


def test_n_goes_to_the_next_onset_although_every_turn_is_flagged(page, server):
    send(server, ended(rising("all-cv", system="all-cv", expected="something else")))
    closure = server.get("/v1/runs/all-cv").json()["closure_turn"]
    page.goto(f"{server.url}/{run_hash('all-cv', closure - 2)}")
    expect_turn(page, closure - 2)
    expect(page.get_by_label("Flagged").locator("..")).to_contain_text("20")
    page.keyboard.press("n")
    expect_turn(page, closure)


def test_a_name_cannot_reorder_the_sentence_around_it(page, server):
    for name in ["\u05e1\u05d5\u05db\u05df", "\u0648\u0643\u064a\u0644", "evil\u202e"]:
        send(server, working(name, [name], system="directions"))
        (finding,) = server.get(f"/v1/runs/{name}").json()["findings"]
        after = finding["message"].partition(name)[2]
        number, word = re.search(r"\d+", after)[0], re.search(r"[a-z]{4,}", after)[0]
        page.goto(f"{server.url}/{run_hash(name)}")
        sentence = page.get_by_test_id("finding").locator(".callout-text", has_text=name[:4])
        edges = sentence.evaluate(LEFT_EDGES, [name[:4], *sorted((number, word), key=after.index)])
        assert edges == sorted(edges)


def test_signs_mark_their_turns_and_the_cost_and_the_want_of_a_confidence_show(page, tmp_path):
    giving_up = {"tool": None, "output": "I am unable to complete this task. I give up.", "cost_usd": 1.25}
    doubtful = working("doubtful")
    page.goto(report_of([*ended(working("plain")), *ended([*doubtful, doubtful[-1] | giving_up])], tmp_path))
    expect(page.locator(".run-link")).to_have_text(["doubtful", "plain"])
    expect(page.get_by_test_id("run-row").first).to_contain_text("$1.25")
    page.get_by_role("link", name=re.compile("^Sign: .* on turn 3")).click()
    expect(expect_turn(page, 3).locator(".pill.sign").first).to_be_visible()
    expect(page.get_by_test_id("signs")).to_contain_text("on turn 3")
    expect(page.get_by_test_id("cost")).to_have_text("$1.25")
    expect(page.get_by_test_id("no-closure")).to_contain_text("Confidence: 70%")
    expect(page.locator(".callout.ok")).to_have_count(0)


def test_a_huge_error_is_a_multiple_and_a_large_team_has_no_lines(page, tmp_path):
    turns = debate("vast", [0.5] * 128, ground_truth=1e-11, agent_count=64)
    page.goto(report_of([turn | {"agent": f"a{turn['turn'] % 64}"} for turn in turns], tmp_path))
    expect(page.locator(".cards [data-measure=decision_error] dd")).to_contain_text(
        "4.0e+12\N{MULTIPLICATION SIGN}"
    )
    dots = page.evaluate(
        """async (rows) => {
            const { plotsOf } = await import("js/plots.js");
            const summary = { agents: rows.map((row) => row.agent), findings: [] };
            return plotsOf({ rows, summary, rules: {} })[0].series.map((series) => series.dots);
        }""",
        [{"agent": f"a{n}", "confidence": 0.5} for n in range(64)],
    )
    assert dots == [True] * 8
