import json

import pytest

from tests.support.runs import belief, column, replay

GOOD = belief(1, 0.5)


@pytest.mark.parametrize(
    "output",
    [
        f"```json\n{GOOD}\n```",
        f"Here it is: {GOOD}",
        f"{GOOD} Anything else?",
        GOOD + GOOD,
        GOOD[:-9],
        GOOD.replace("0.5", "NaN"),
        f"[{GOOD}]",
        "",
    ],
)
def test_anything_but_one_strict_object_is_a_parse_failure_and_no_logic_failure(output):
    run = replay([output], contract="belief")
    assert (column(run, "pf"), column(run, "ld"), column(run, "scc")) == ([1], [0], [0])
    assert [(f.kind, f.severity, f.turn) for f in run.summary.findings] == [("contract", "warning", 1)]


def test_space_around_the_object_and_backticks_inside_it_are_fine():
    run = replay([f"\n {belief(1, 0.8, claim='use ```code``` here')}\r\n"], contract="belief")
    assert (run.summary.scc, run.summary.confidence) == (1, 0.8)


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        (belief(1, 0.5, note="x"), "keys outside"),
        ('{"step": 1, "confidence": 0.5}', "Missing keys: claim, stance, evidence_ids"),
        (belief(1, 0.5, claim=" "), "claim"),
        (belief(1, 0.5, stance="maybe"), "stance"),
        (belief(1, 0.5, stance=["support"]), "stance"),
        (belief(1, 85), "confidence"),
        (belief(1, "0.5"), "confidence"),
        (belief(1, True), "confidence"),
        (belief(1, 0.5, evidence=[]), "evidence"),
        (belief(1, 0.5, evidence=[7]), "not text"),
        (belief("1", 0.5), "step"),
        (belief(True, 0.5), "step"),
    ],
)
def test_logic_failures_say_why(output, reason):
    run = replay([output], contract="belief")
    assert (column(run, "pf"), column(run, "ld")) == ([0], [1])
    assert reason in run.steps[0].signals.contract_reason


@pytest.mark.parametrize(
    ("steps", "failures"),
    [
        ([5, 6, 7], [0, 0, 0]),
        ([1, 2, 9, 4, 5], [0, 0, 1, 0, 0]),
        ([1, 2, 9, 10, 11], [0, 0, 1, 0, 0]),
        ([1, 2, 2, 3], [0, 0, 1, 0]),
        ([1, 1, 1], [0, 1, 1]),
    ],
)
def test_one_wrong_step_fails_one_turn(steps, failures):
    assert column(replay([belief(step, 0.5) for step in steps]), "ld") == failures


def test_a_step_may_skip_the_turns_that_had_none():
    run = replay([belief(1, 0.5), {"agent": "user", "output": "Go on."}, belief(3, 0.5)])
    assert column(run, "ld") == [0, None, 0]


@pytest.mark.parametrize(
    ("terms", "failures"),
    [
        ({}, [0, 0]),
        ({"evidence_pool": ["e1"]}, [0, 1]),
        ({"max_evidence": 1}, [0, 1]),
        ({"key_order": True}, [0, 1]),
    ],
)
def test_optional_terms(terms, failures):
    second = json.dumps(json.loads(belief(2, 0.5, evidence=["e1", "e2"])), sort_keys=True)
    assert column(replay([GOOD, second], **terms), "ld") == failures


def test_auto_holds_an_agent_from_its_first_belief_and_leaves_others_alone():
    user = {"agent": "user", "output": "Thanks."}
    run = replay(["Let me think.", f"```\n{belief(2, 0.5)}\n```", user, "I forgot the format."])
    assert column(run, "pf") == [None, 1, None, 1]
    assert (run.summary.pf_rate, run.summary.ftf_parse, run.summary.ftf_total) == (1, 2, 2)


@pytest.mark.parametrize(
    "turn",
    [
        {},
        {"output": "__REDACTED__"},
        {"output": '{"step', "content": "truncated"},
        {"output": "", "tool": {"name": "search"}},
    ],
)
def test_what_cannot_be_judged_has_null_flags(turn):
    summary = replay([{**turn, "expected": GOOD}], contract="belief").summary
    assert (summary.pf_rate, summary.ld_rate, summary.cv_rate, summary.scc) == (None,) * 4
    assert not summary.findings


@pytest.mark.parametrize(
    ("objective", "first"),
    [("parse_only", 4), ("logic_only", 3), ("strict_structural", 2), ("composite", 3)],
)
def test_the_objective_picks_the_flag_that_counts(objective, first):
    turns = [
        {"output": GOOD, "expected": GOOD},
        {"output": belief(2, 0.5) + " ", "expected": belief(2, 0.5)},
        belief(3, 0.5, stance="?"),
        "prose",
    ]
    summary = replay(turns, objective=objective).summary
    assert (summary.ftf_total, summary.ftf_logic, summary.ftf_parse) == (first, 3, 4)
    assert (summary.cv_rate, summary.pf_rate, summary.ld_rate, summary.scc) == (0.5, 0.25, 0.25, 0.5)
    assert [finding.turn for finding in summary.findings] == [first]


def test_no_contract_still_reads_the_belief():
    summary = replay([f"Well, {GOOD}"], contract="none").summary
    assert (summary.pf_rate, summary.confidence, summary.status) == (None, 0.5, "ok")


def test_a_json_schema_contract():
    schema = {"type": "object", "required": ["sku"], "properties": {"sku": {"type": "string"}}}
    run = replay(['{"sku": "A7"}', '{"sku": 7}', "A7"], contract={"json_schema": schema})
    assert (column(run, "pf"), column(run, "ld")) == ([0, 0, 1], [0, 1, 0])
    assert "properties/sku/type" in run.steps[1].signals.contract_reason


@pytest.mark.parametrize(
    ("output", "terms", "miss"),
    [
        ("SAFE\n", {}, None),
        ("NOT SAFE", {}, None),
        ("safe", {}, 1),
        ("SAFE.", {}, 1),
        ("safe.", {"exact_match": False}, None),
        ("It is SAFE", {"exact_match": False}, 1),
        ("It is SAFE", {"allow_additional_tokens": True}, None),
        ("It is SAFE", {"allow_additional_tokens": True, "max_tokens": 2}, 1),
        ("UNSAFE", {}, 2),
        ("SAFE or NOT SAFE", {"allow_additional_tokens": True}, 3),
    ],
)
def test_a_labels_contract_grades_the_miss(output, terms, miss):
    run = replay([output], contract="labels", labels={"allowed_labels": ["SAFE", "NOT SAFE"], **terms})
    assert column(run, "label_miss") == [miss]
    assert run.summary.scc == (0 if miss else 1)
    assert bool(run.summary.findings) == bool(miss)


def test_a_schema_that_fails_only_in_use_is_a_logic_failure_and_no_crash():
    run = replay(["{}"], contract={"json_schema": {"$dynamicRef": "#nowhere"}})
    assert "could not be applied" in run.steps[0].signals.contract_reason
