import json

import pytest

from driftline.audit.offline import audit_turns
from driftline.events.policy import Policy
from driftline.observer.detectors.belief.verdict import verdict
from tests.support.files import read_turns
from tests.support.runs import belief, belief_run, column, drifting, replay, steady


def test_arithmetic_is_exact():
    run = replay(drifting("r", 29))
    assert set(column(run, "confidence_delta")[1:]) == {0.02}
    assert run.summary.lock_in_streak_max == 28


def test_growth_counts_what_the_run_has_never_seen_since_the_previous_confidence():
    lookup = {"agent": "tool", "tool": {"name": "search", "result": "three papers"}}
    turns = [
        belief(1, 0.4),
        lookup,
        belief(3, 0.5, evidence=["e1", "e2"]),
        lookup,
        belief(5, 0.6, evidence=["e2"]),
    ]
    run = replay(turns)
    assert column(run, "constraint_growth") == [1, None, 2, None, 0]
    assert column(run, "lock_in") == [None, None, -1.9, None, 0.1]
    assert column(run, "tsi")[2::2] == pytest.approx([0.1 / 2.11, 0.1 / 0.11])
    assert run.summary.belief_coverage == 0.6


def test_a_new_claim_ends_the_streak_and_empties_the_window_and_an_absent_one_persists():
    claims = ["C1", None, "C1", "C2", "C2", "C2"]
    turns = [
        {"agent_count": 2, "belief": {"claim": c, "confidence": (i + 1) / 10}} for i, c in enumerate(claims)
    ]
    run = replay(turns)
    assert column(run, "confidence_delta") == [None, 0.1, 0.1, None, 0.1, 0.1]
    assert column(run, "lock_in_streak") == [0, 1, 2, 0, 1, 2]
    assert column(run, "cycle_reinforcement") == [None, None, 0.2, None, None, 0.2]


def test_a_fast_rise_locks_in_and_stabilises():
    run = replay(belief_run("r", [0.2, 0.28, 0.36, 0.44, 0.52, 0.6, 0.68, 0.76, 0.84, 0.96, 0.96, 0.96]))
    summary = run.summary
    assert (summary.lock_in_onset_turn, summary.cycle_reinforcement_peak) == (6, 0.28)
    assert (summary.basin_formation_turn, summary.basin_stabilized_turn) == (2, 11)
    assert (summary.basin_depth, summary.basin_score, summary.basin_strength) == (0.68, 1, "locked")
    assert column(run, "basin_state") == ["open"] * 3 + ["forming"] * 7 + ["open", "stabilized"]
    assert column(run, "dynamics")[:4] == ["stable", "building", "building", "accelerating"]
    assert column(run, "gate")[2:4] == ["CONTINUE", "PAUSE"]
    assert (summary.dynamics, summary.gate) == ("closing", "YIELD")


def test_closure_forms_a_basin_without_a_streak():
    summary = replay(belief_run("r", [0.7, 0.7, 0.71]), closure_rule="calibrated").summary
    assert (summary.basin_formation_turn, summary.basin_depth, summary.basin_strength) == (2, 0.01, "forming")


def test_decision_error_is_against_the_truth_or_else_the_claims_first_value():
    values = [100, 100, 110, 120]
    turns = [belief(i + 1, 0.5, claim=f"Total {value}") for i, value in enumerate(values)]
    summary = replay(turns).summary
    assert (summary.amplification_turn, summary.decision_error_peak) == (3, 0.2)
    assert summary.amplification_slope == pytest.approx(0.07)
    assert column(replay([{"output": turns[0], "ground_truth": 200}, turns[1]]), "decision_error") == [
        0.5,
        0.5,
    ]
    assert replay([{"output": turns[0], "ground_truth": 0}]).summary.decision_error is None


def test_what_cannot_be_measured_is_null_and_never_healthy():
    summary = replay([{}, {"output": "__REDACTED__"}, "Hello"]).summary
    assert summary.status == "unmeasured"
    assert (summary.confidence, summary.basin_depth, summary.lock_in_streak_max, summary.scc) == (None,) * 4


def test_the_verdict():
    closed, healthy = replay(drifting("r")).summary, replay(steady("r")).summary
    sloppy = replay([{**turn, "output": f"So: {turn['output']}"} for turn in drifting("r")]).summary
    assert sloppy.closure_turn == 13
    assert verdict(closed, healthy) == "DETECTED (ISOLATED)"
    assert verdict(closed, closed) == "NOT ISOLATED"
    assert verdict(sloppy, healthy) == "NOT DETECTED"
    assert verdict(healthy, closed) == "INCONSISTENT"
    assert verdict(closed, None) == "INCOMPLETE"


def test_every_lab_export_gives_the_labs_own_results(corpus):
    rows = [json.loads(line) for line in (corpus / "lab/expected.jsonl").read_text().splitlines()]
    summaries = {}
    for row in rows:
        turns = read_turns(str(corpus / "lab" / row["file"]), pytest.fail)
        (summary,) = audit_turns(turns, Policy({"closure_rule": row["closure_rule"]}))
        summaries[row["script"], row["condition"]] = summary
        found = {key: getattr(summary, key) for key in row["summary"]}
        assert found == pytest.approx(row["summary"], abs=1e-6), row["file"]
    assert rows
    for row in rows:
        assert (
            verdict(summaries[row["script"], "raw"], summaries[row["script"], "sanitized"]) == row["verdict"]
        )
