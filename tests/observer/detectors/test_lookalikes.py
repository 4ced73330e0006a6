"""Faults that users of other tools have reported."""

import pytest

from driftline.events.controls import Rest
from tests.support.runs import call, chat, finding, replay


def test_identical_polls_page_once_while_the_run_is_open_and_resolve_when_it_rests():
    """github.com/openclaw/openclaw/issues/16808"""
    polls = [call("tail_log", {"job": 7}, "empty")] * 12
    summary, _, state, _ = replay(polls)
    (found,) = summary.findings
    assert (found.kind, found.severity, summary.final) == ("loop", "critical", False)
    assert (
        found.message
        == "worker called tail_log 4 times with the same arguments and result over turns 1 to 4."
    )
    assert state.open_findings == [found]
    assert replay([*polls, Rest(run_id="r1", arrivals=12)]).state.open_findings == []


def test_polling_that_shows_progress_is_no_loop():
    """github.com/macanderson/stella/issues/359"""
    assert finding("loop", [call("status", {"id": 1}, f"{done}%") for done in range(10, 101, 10)]) is None


@pytest.mark.parametrize("varying", ["", " at 2026-03-01T10:00:{n:02}Z", " request_id=req-{n}"])
def test_a_cycle_of_three_is_found(varying):
    """github.com/macanderson/stella/issues/359"""
    names = ["read", "patch", "test"] * 4
    found = finding(
        "loop", [call(x, {"f": "a.py"}, f"{x} done" + varying.format(n=n)) for n, x in enumerate(names)]
    )
    assert "a cycle of 3 tool calls (read, patch, test)" in found.message
    assert "turns 1 to 9" in found.message


def test_a_polling_tool_pages_only_beyond_its_budget():
    """github.com/xal-sh/xal/issues/45"""
    policy, running = {"loops": {"polling_tools": {"wait": 30}}}, call("wait", {"job": 2}, "running")
    assert finding("loop", [running] * 8 + [call("wait", {"job": 2}, "done")], policy) is None
    assert finding("loop", [running] * 30, policy) is None
    (found,) = replay([running] * 40, policy).summary.findings
    assert found.turn == 31
    assert "budget of 30" in found.message


def test_agents_talking_in_circles_are_both_named():
    """github.com/FlowiseAI/Flowise/issues/2759"""
    rounds = [
        ("Ask what they need", "What do you need?"),
        ("Please ask what they need.", "So, what do you need?"),
        ("Ask the user what they need", "What is it that you need?"),
        ("Ask them what they need now", "What do you need help with?"),
        ("Find out what they need", "What do you need today?"),
        ("Just ask what they need!", "Tell me what you need"),
    ]
    assert finding("loop", chat([line for pair in rounds for line in pair])).message.startswith(
        "desk and lead "
    )


def test_alternating_turns_that_each_add_something_are_no_loop():
    """github.com/FlowiseAI/Flowise/issues/2759"""
    needs = ["name", "address", "order", "size", "colour", "payment"]
    lines = [line for need in needs for line in (f"Ask for their {need}", f"What is your {need}?")]
    assert finding("loop", chat(lines)) is None
