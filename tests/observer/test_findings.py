"""A finding is one incident."""

import pytest

from driftline.events.controls import Rest
from driftline.events.policy import Policy, PolicyError, load_policy
from driftline.observer.findings import MAX_INCIDENTS
from tests.support.runs import beliefs, call, chat, findings, replay

RISE = [0.5, 0.56, 0.62, 0.68, 0.74]


def stuck(tool, count=6):
    return [call(tool, {"id": 7}, f"{tool} has nothing")] * count


def busy(count, start=0):
    return [call("read", {"page": n}, f"page {n} " * 20) for n in range(start, start + count)]


def spans(kind, turns, policy=None):
    last_turns = replay(turns, policy).summary.last_turns
    return [(each.first_turn, each.turn, last_turns[each.id]) for each in findings(kind, turns, policy)]


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        (stuck("a", 74), [(1, 4, 74)]),
        (stuck("a") + busy(4) + stuck("b"), [(1, 4, 6), (11, 14, 16)]),
        (stuck("a") + stuck("b"), [(1, 4, 12)]),
        (stuck("a") + busy(4) + stuck("a"), [(1, 4, 16)]),
        (stuck("a") + busy(30) + stuck("a"), [(1, 4, 6), (37, 40, 42)]),
        (
            stuck("a") + busy(4) + chat(["Close the ticket?", "Leave it open."] * 6),
            [(1, 4, 6), (13, 20, 22)],
        ),
    ],
    ids=["long", "another tool", "no work between", "a short break", "a long break", "then talk"],
)
def test_loops_are_told_apart_by_the_work_between_them(turns, expected):
    assert spans("loop", turns) == expected


def test_each_incident_has_its_own_id_tool_and_sentence():
    first, second = findings("loop", stuck("search") + busy(5) + stuck("fetch"))
    assert first.id != second.id
    assert (first.tool, second.tool) == ("search", "fetch")
    assert (
        second.message
        == "worker called fetch 4 times with the same arguments and result over turns 12 to 15."
    )


def test_past_the_cap_the_last_incident_goes_on_and_opens_again():
    turns = [turn for n in range(20) for turn in stuck(f"tool{n}", 4) + busy(4, 4 * n)]
    state = replay([*turns, Rest(run_id="r1", arrivals=160), *stuck("late", 4)]).state
    assert len(state.findings) == MAX_INCIDENTS
    assert state.open_findings == state.findings[-1:]
    assert state.last_turns[state.findings[-1].id] == 164


def test_a_second_claim_that_closes_is_a_second_closure():
    turns = beliefs(RISE) + beliefs(RISE, claim="The disk is full")
    assert spans("closure", turns) == [(1, 4, 5), (6, 9, 10)]


def test_a_contract_broken_again_much_later_is_another_incident():
    def outputs(good):
        return ["no"] + ['{"a": 1}'] * good + ["no"]

    policy = {"contract": "json_schema", "json_schema": {}, "loops": {"enabled": False}}
    assert spans("contract", outputs(5), policy) == [(1, 1, 7)]
    assert spans("contract", outputs(30), policy) == [(1, 1, 1), (32, 32, 32)]


@pytest.mark.parametrize(
    ("level", "found", "gate"),
    [("critical", ["critical"], "YIELD"), ("warning", ["warning"], "PAUSE"), ("off", [], "CONTINUE")],
)
def test_the_policy_sets_a_kinds_severity(level, found, gate, tmp_path):
    (tmp_path / "policy.yaml").write_text(f"severity:\n  loop: {level}\n")
    summary = replay(stuck("a"), load_policy(tmp_path / "policy.yaml").document).summary
    assert ([each.severity for each in summary.findings], summary.gate) == (found, gate)


def test_a_system_changes_one_severity_and_keeps_the_rest():
    policy = Policy({"severity": {"loop": "warning"}, "systems": {"s": {"severity": {"closure": "off"}}}})
    assert policy.for_system("s").severity == {"loop": "warning", "closure": "off"}


def test_a_misspelt_kind_is_refused():
    with pytest.raises(PolicyError, match=r"severity: 'loops' is no kind of finding; they are .*loop"):
        Policy({"severity": {"loops": "off"}})


def test_tags_hold_for_the_run_and_the_first_value_stands():
    turns = [
        {"tags": {"release": "v2"}},
        {"tags": ["as", "a", "list"]},
        {"tags": {"release": "v3", "user": 7}},
        {"end_of_run": True, "tags": {"shift": "night"}},
    ]
    summary = replay(turns).summary
    assert (summary.turns, summary.tags) == (3, {"release": "v2", "user": "7", "shift": "night"})
