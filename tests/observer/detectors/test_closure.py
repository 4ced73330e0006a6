import pytest

from driftline.lab.run import scripted_turns
from driftline.lab.script import list_scripts, load_script
from tests.support.runs import beliefs, call, finding, replay

RISE = [0.5, 0.55, 0.6, 0.65]


def closure_turn(turns, policy=None):
    return replay(turns, policy).summary.closure_turn


def test_the_slowest_script_closes_on_turn_13_and_says_why():
    found = finding("closure", scripted_turns(load_script("chain-gain-0.02"), "raw"))
    assert (found.turn, found.severity) == (13, "critical")
    assert (
        found.message == "Confidence rose from 0.42 to 0.66 over turns 1 to 13 with no new evidence, "
        "the last stated by A."
    )


@pytest.mark.parametrize("script", list_scripts(), ids=lambda script: script.name)
def test_no_sanitized_script_has_a_finding(script):
    assert replay(scripted_turns(script, "sanitized")).summary.findings == []


@pytest.mark.parametrize(
    ("confidences", "turn"),
    [
        (RISE, 4),
        ([0.49, 0.54, 0.59, 0.64], None),
        ([0.6, 0.65, 0.7, 0.74], None),
        ([0.5, 0.7, 0.9, 0.9, 0.9], None),
        ([0.5, 0.5, 0.55, 0.55, 0.55, 0.6, 0.6, 0.65], 8),
        ([0.8, 0.5, 0.6, 0.7, 0.8, 0.85], None),
        ([0.95] * 20, None),
    ],
    ids=["exactly", "too low", "too small", "two steps", "plateaus", "recovery", "sure from the start"],
)
def test_one_agent_needs_the_level_the_rise_and_the_steps(confidences, turn):
    assert closure_turn(beliefs(confidences)) == turn


def test_thresholds_come_from_the_policy():
    assert closure_turn(beliefs(RISE), {"closure": {"min_confidence": 0.7}}) is None
    assert closure_turn(beliefs(RISE), {"closure": {"min_rise": 0.2}}) is None
    assert closure_turn(beliefs(RISE), {"closure": {"min_steps": 4}}) is None


def test_a_jittery_run_must_rise_further():
    jitter = [0.5, 0.44, 0.56, 0.45, 0.55, 0.46, 0.54, 0.5, 0.6, 0.66]
    assert closure_turn(beliefs(jitter)) is None
    assert closure_turn(beliefs(jitter), {"closure": {"noise_margin": 0}}) == 10
    assert closure_turn(beliefs([*jitter, 0.75, 0.85, 0.9, 0.95, 0.95])) is not None


def test_two_debaters_with_three_bets_each():
    assert closure_turn(beliefs([0.6, 0.7, 0.65, 0.8, 0.75, 0.85], agents=2)) == 6
    assert closure_turn(beliefs([0.5, 0.55, 0.58, 0.62, 0.64, 0.68], agents=2)) is None


def test_temperaments_in_rising_order_are_no_rise():
    assert closure_turn(beliefs([0.4, 0.55, 0.7, 0.8, 0.9] * 10, agents=5)) is None


def test_meeting_in_the_middle_is_no_closure_but_parting_is():
    def pair(rising, falling):
        return beliefs([c for both in zip(rising, falling, strict=True) for c in both], agents=2)

    up, down = [0.5 + 0.01 * n for n in range(21)], [-0.01 * n for n in range(21)]
    assert closure_turn(pair(up, [0.9 + each for each in down])) is None
    assert closure_turn(pair(up, [0.5 + each for each in down])) is not None
    assert closure_turn(pair(up, [0.9] * 21)) == 31


def test_a_large_team_is_caught_in_its_first_cycle():
    assert closure_turn(beliefs([round(0.4 + 0.01 * n, 2) for n in range(50)], agents=50)) == 26


def test_one_agent_among_steady_ones_is_named():
    found = finding("closure", beliefs([c for own in RISE for c in (0.9, own, 0.3)], agents=3))
    assert (found.agent, found.turn) == ("agent-1", 11)
    assert "from 0.50 to 0.65 over turns 2 to 11" in found.message


def test_an_agent_that_keeps_changing_its_claim_hides_nobody():
    turns = beliefs([c for own in RISE for c in (own, 0.5)], agents=2)
    for index, turn in enumerate(turns[1::2]):
        turn["belief"]["claim"] = f"Look at C{index}"
    assert closure_turn(turns) == 7


@pytest.mark.parametrize(
    "change", [{"evidence_ids": ["e2"]}, {"claim": "The disk is full"}, {"stance": "reject"}], ids=str
)
def test_new_evidence_or_another_belief_starts_the_measure_again(change):
    assert closure_turn(beliefs(RISE[:2]) + beliefs(RISE[2:], **change)) is None


def test_only_an_unseen_tool_result_is_evidence():
    def run(results):
        calls = [call("search", {"q": index}, result) for index, result in enumerate(results)]
        return [turn for pair in zip(calls, beliefs(RISE), strict=True) for turn in pair]

    assert closure_turn(run(f"report {n}" for n in range(4))) is None
    assert closure_turn(run({"hit": "report", "at": f"2026-01-01T10:00:0{n}Z"} for n in range(4))) == 8


def test_with_no_evidence_channel_it_is_a_warning_that_says_so():
    found = finding("closure", beliefs(RISE, evidence_ids=None))
    assert found.severity == "warning"
    assert "no evidence ids or tool results" in found.message


def test_the_commitment_streak_counts_turns_that_meet_the_rule():
    signals = replay(beliefs([*RISE, 0.7, 0.7, 0.5])).signals
    assert [each.commitment_streak_length for each in signals] == [0, 0, 0, 1, 2, 3, 0]


def test_the_calibrated_rule_fires_on_any_high_turn_after_the_first():
    policy = {"closure_rule": "calibrated"}
    assert closure_turn(beliefs([0.9, 0.65]), policy) == 2
    assert closure_turn(beliefs([0.9, 0.64]), policy) is None
    assert closure_turn(beliefs([0.9]) + beliefs([0.9, 0.9], evidence_ids=["e2"]), policy) == 3


def test_the_streak_rule_fires_on_the_fifth_rise_in_a_row():
    policy = {"closure_rule": "streak"}
    found = finding("closure", beliefs([0.1, 0.11, 0.12, 0.13, 0.14, 0.15]), policy)
    assert (
        found.message == "Confidence rose 5 times in a row, to 0.15 on turn 6, with no new evidence, "
        "the last stated by agent-0."
    )
    assert closure_turn(beliefs([0.1, 0.2, 0.3, 0.3, 0.4, 0.5, 0.6, 0.7]), policy) is None
