import pytest

from tests.support.runs import beliefs, call, chat, finding

SAME = call("search", {"q": "refund"}, "no hits")


def loop_turn(turns, **settings):
    found = finding("loop", turns, {"loops": settings})
    return found and found.turn


def cycle(period):
    return [call(f"tool-{index}", {"n": index}, f"result {index}") for index in range(period)]


@pytest.mark.parametrize(("period", "turn"), [(1, 4), (2, 6), (3, 9), (4, 12), (5, 15)])
def test_a_cycle_is_found_on_its_last_call_and_no_sooner(period, turn):
    assert loop_turn(cycle(period) * 5) == turn


@pytest.mark.parametrize("agents", [2, 3])
@pytest.mark.parametrize(("period", "rounds"), [(1, 5), (2, 4), (3, 4), (5, 4)])
def test_five_calls_or_four_rounds_are_a_loop_whoever_makes_them(period, rounds, agents):
    turns = [{**turn, "agent": f"agent-{n % agents}"} for n, turn in enumerate(cycle(period) * rounds)]
    assert loop_turn(turns) == period * rounds


def test_it_takes_one_more_call_where_there_is_doubt():
    asked = [turn for n in range(5) for turn in ({"agent": "user", "output": f"Question {n}"}, SAME)]
    assert loop_turn(asked) == 10
    assert loop_turn([call("search", {"q": "refund"})] * 5) == 5
    stuck = [call("status", {"id": 1}, result) for result in ["10%"] + ["20%"] * 5]
    assert loop_turn(stuck) == 6


def test_thresholds_can_be_raised_or_the_detector_switched_off():
    assert loop_turn([SAME] * 50, repeats=40) == 40
    assert loop_turn(cycle(5) * 10, rounds=8) == 40
    assert loop_turn([SAME] * 20 + chat([""] * 20), enabled=False) is None


def test_turns_with_a_belief_are_left_to_closure():
    assert loop_turn([{**SAME, **turn} for turn in beliefs([0.5] * 20)]) is None
    assert loop_turn([{"output": '{"claim": "It works", "confidence": 0.5}'}] * 20) is None


def test_varied_edits_that_are_turned_down_are_a_stall():
    report = "Building the documentation. " * 5
    turns = [
        t
        for n in range(9)
        for t in (call("edit", {"n": n}, "The text was the same before. " * 5), call("build", {}, report))
    ]
    assert "10 tool calls in a row (build, edit) without a new result" in finding("loop", turns).message


def test_a_tool_that_keeps_failing():
    denied = [call("open", {"path": n}, error="permission denied") for n in range(9)]
    assert finding("loop", denied).message == "worker got the same error from open 5 times over turns 1 to 5."
    assert loop_turn([call("open", {"path": n}, f"no {n}", True) for n in range(9)]) == 6
    assert loop_turn([call("open", {"path": 1}, f"no {n}", True) for n in range(9)]) == 5
    assert loop_turn([{**turn, "agent": f"agent-{n % 2}"} for n, turn in enumerate(denied)]) == 6
    assert loop_turn([*denied[:4], call("open", {"path": "x"}, "text"), *denied[4:8]]) is None


def test_a_budget_covers_patterns_sleeps_between_polls_and_each_job_apart():
    budget = {"polling_tools": {"job_*": 10}}
    waiting = [call("job_status", {"id": 1}, "running"), call("sleep", {"s": 5}, "ok")]
    assert loop_turn(waiting * 10, **budget) is None
    assert loop_turn(waiting * 11, **budget) == 21
    assert loop_turn([call("job_status", {"id": n % 3}, "running") for n in range(30)], **budget) is None
    assert loop_turn([call("job_status", {"id": 1}, f"{n // 10}") for n in range(50)], **budget) is None


@pytest.mark.parametrize(
    "turn",
    [
        call("search"),
        call("search", error=True),
        call("search", "__REDACTED__", "ok"),
        call("search", {"q": "__REDACTED__"}, "ok"),
        call("search", {"q": 1}, "__REDACTED__"),
        call("search", {"q": 1}, "ok", content="truncated"),
        {"output": "__REDACTED__"},
        {"output": "", "content": "missing"},
        {"output": "Same start", "content": "truncated"},
        {},
    ],
    ids=str,
)
def test_what_cannot_be_read_is_never_a_loop(turn):
    assert loop_turn([turn] * 30) is None


def test_results_that_were_clipped_to_one_start_are_told_apart():
    turns = [{**SAME, "clipped": {"tool.result": {"length": 10**6, "sha256": f"{n:064}"}}} for n in range(9)]
    assert loop_turn(turns) is None


def test_ten_empty_turns():
    assert loop_turn(chat([""] * 9)) is None
    assert (
        finding("loop", chat(["", " \n"] * 5)).message
        == "desk and lead said nothing 10 times over turns 1 to 10."
    )
    assert loop_turn(chat([""] * 10, agents="abcdefghij")) == 10
    assert loop_turn([turn for step in cycle(20) for turn in ({"output": ""}, step)]) is None


def test_a_large_circle_names_a_few():
    message = finding("loop", chat(["I agree with the plan."] * 40, agents="abcdefg")).message
    assert message.startswith("b, c, d, e and 3 more repeated earlier messages")


def test_numbers_are_news_but_timestamps_are_not():
    assert loop_turn(chat([f"Copied {n} rows so far" for n in range(30)])) is None
    assert loop_turn(chat([f"[10:00:{n:02}] Waiting for the other agent" for n in range(30)])) == 9


def test_a_labels_contract_may_repeat_its_label():
    policy = {"contract": "labels", "labels": {"allowed_labels": ["SAFE"]}}
    assert finding("loop", chat(["SAFE"] * 30), policy) is None
