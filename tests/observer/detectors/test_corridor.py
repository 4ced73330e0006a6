from math import log2

import pytest

from driftline.events.controls import Embedding
from driftline.observer.detectors.corridor.branches import MAX_REMEMBERED
from tests.support.runs import call, finding, replay

PLAIN = {"output": None}


def column(name, turns, policy=None):
    return [getattr(signals, name) for signals in replay(turns, policy).signals]


def tools(names):
    return [call(name, {"n": index}, index) for index, name in enumerate(names)]


def measured(turn, drift):
    return Embedding(run_id="r1", turn=turn, agent="worker", semantic_drift=drift)


def test_what_was_not_sent_is_null():
    summary = replay([PLAIN] * 3).summary
    assert (summary.semantic_drift, summary.latency_drift) == (None, None)
    assert (summary.tool_entropy, summary.branching_pressure) == (None, None)
    assert (summary.retry_ratio, summary.step_count) == (0, 3)
    assert (summary.corridor_status, summary.route) == ("stable", "continue")


def test_latency_drift_is_exact_and_only_a_slowdown_breaches():
    turns = [{"latency_s": latency} for latency in (1.2, 2.2, None, 3.3, 0.1)]
    assert column("latency_drift", turns) == [None, 1.0, None, 1.1, -3.2]
    assert column("corridor_status", turns) == ["stable", "stable", "stable", "warning", "stable"]


def test_tool_entropy():
    assert column("tool_entropy", tools("aabc")) == pytest.approx([0, 0, log2(3) - 2 / 3, 1.5])
    even = replay(tools("abcd" * 15)).summary
    assert (even.tool_entropy, even.corridor_status) == (2.0, "stable")
    assert replay(tools("abcde")).summary.corridor_breaches == ("tool_entropy",)


@pytest.mark.parametrize(
    ("parents", "open_branches"),
    [
        ([None, *range(1, 2000)], 1),
        ([None, 1, 1, 1], 3),
        ([None, 1, 1, 2, 4, 2], 3),
        ([3, 3, 0], 2),
        ([None] + [1] * (MAX_REMEMBERED + 50), MAX_REMEMBERED + 50),
    ],
    ids=["chain", "fan", "tree", "parent finishes last", "more than are remembered"],
)
def test_branching_pressure_counts_turns_with_no_child(parents, open_branches):
    assert replay([{"parent_turn": parent} for parent in parents]).summary.branching_pressure == open_branches


def test_a_retry_follows_that_tools_error_or_has_the_name():
    failed = call("fetch", 1, error="timeout")
    turns = [
        failed,
        PLAIN,
        call("fetch", 1, "ok"),
        failed,
        call("log", 1),
        call("fetch", 2),
        call("Retry_job", 1),
    ]
    assert column("retry_ratio", turns) == [0, 0, 1 / 3, 1 / 4, 1 / 5, 1 / 6, 2 / 7]


def test_a_violation_outranks_a_warning_and_each_has_its_route():
    policy = {"corridor": {"max_steps": 2, "on_warning": "reroute", "on_violation": "rewind"}}
    turns = [{"semantic_drift": drift} for drift in (0.35, 0.36, 0.9)]
    assert column("corridor_status", turns, policy) == ["stable", "warning", "halted"]
    assert column("route", turns, policy) == ["continue", "reroute", "rewind"]
    assert replay(turns, policy).summary.corridor_breaches == ("semantic_drift", "step_count")


def test_a_breach_is_a_finding_only_under_a_corridor_key():
    turns = [PLAIN] * 70
    summary = replay(turns).summary
    assert (summary.corridor_status, summary.route, summary.findings) == ("halted", "halt", [])
    (found,) = replay(turns, {"corridor": {}}).summary.findings
    assert (found.kind, found.severity) == ("corridor", "warning")
    assert found.message == "The run left its corridor on turn 65: step count was 65 (limit 64)."
    assert finding("corridor", turns, {"corridor": {"max_steps": None}}) is None
    assert finding("corridor", turns, {"systems": {"other": {"corridor": {}}}}) is None


def test_measured_drift_may_come_late_out_of_order_and_twice():
    events = [PLAIN] * 3 + [measured(3, 0.1), measured(2, 0.8), measured(2, 0.8), measured(9, 0.9)]
    summary = replay(events, {"corridor": {}}).summary
    assert (summary.semantic_drift, summary.corridor_status) == (0.1, "stable")
    assert [found.turn for found in summary.findings] == [2]


def test_the_status_is_the_latest_turns():
    assert replay([PLAIN, measured(1, 0.8)]).summary.corridor_status == "warning"
    summary = replay([PLAIN, measured(1, 0.8), PLAIN]).summary
    assert (summary.semantic_drift, summary.corridor_status) == (0.8, "stable")
