"""The default policy meets its targets, and the evaluation that says so is sound."""

import subprocess
import sys
from pathlib import Path
from statistics import median

import pytest

from benchmarks.evaluation import calibration, peers, recorded
from benchmarks.evaluation.beliefs import BELIEF_FAMILIES
from benchmarks.evaluation.cases import generate
from benchmarks.evaluation.rules import driftline
from benchmarks.evaluation.scores import Score, Share
from benchmarks.evaluation.talk_runs import TALK_FAMILIES
from benchmarks.evaluation.tiers import ALL, RULES, Tiers
from benchmarks.evaluation.tool_runs import TOOL_FAMILIES
from tests.support.runs import call, chat

LOOP_FAMILIES = TOOL_FAMILIES | TALK_FAMILIES


def score(cases, rule=driftline):
    total = Score()
    for case in cases:
        total.add(case, rule(case.turns))
    return total


def test_generated_beliefs():
    result = score(generate(BELIEF_FAMILIES, seed=7, runs=20))
    assert result.found.rate >= 0.99
    assert result.false_pages.rate <= 0.01
    assert median(result.delays) <= 1


@pytest.mark.parametrize("family", LOOP_FAMILIES)
def test_generated_loops_and_their_lookalikes(family):
    for case in generate({family: LOOP_FAMILIES[family]}, seed=7, runs=15):
        assert (driftline(case.turns) is not None) is case.should_page, case.turns


def test_the_closure_corpus(corpus):
    result = score(recorded.closure_runs(corpus))
    assert result.found.rate >= 0.99
    assert result.false_pages.rate <= 0.005
    assert median(result.delays) <= 1


def test_real_debates(corpus):
    result = score(recorded.debates(corpus))
    assert (result.found.rate, result.false_pages.rate) == (1, 0)
    assert score(recorded.social_debates(corpus)).false_pages.rate <= 0.01


def test_real_tool_runs(corpus):
    result = score(recorded.outcomes(corpus))
    assert result.false_pages.rate <= 1 / 109
    assert result.found.rate >= 14 / 128


def test_the_tiers_are_no_worse_than_the_manual_says(corpus):
    shares = Tiers(corpus, unseen=True).shares
    for rule, found, false in zip(RULES, (0.07, 0.14, 0.35), (0.011, 0.014, 0.056), strict=False):
        assert shares[ALL, rule, False].rate >= found
        assert shares[ALL, rule, True].rate <= false


@pytest.mark.parametrize("source", ["tau_airline", "agentrx_retail"])
def test_a_calibrated_corridor_holds_on_other_runs(corpus, source):
    assert 0.01 < calibration.held_out(corpus, source).breach_rate < 0.1


def test_the_peers_rules_as_described():
    same, other, third = (call(name, 1, "ok", agent="a") for name in "xyz")
    assert peers.openhands([same] * 9) == 4
    assert peers.openhands([same, other] * 9) == 6
    assert peers.openhands([same, other, third] * 9) is None
    assert peers.openhands([call("x", 1, n, True, agent="a") for n in range(9)]) == 4
    assert peers.openhands([{**same, "output": f"thought {n}"} for n in range(9)]) is None
    assert peers.openhands([same, same, same, {"agent": "user"}] * 3) is None
    assert peers.openhands(chat("abcd"), monologue=True) == 3
    assert peers.gemini_cli([call("x", 1, n, agent="a") for n in range(9)]) == 5
    assert peers.gemini_cli([same, other, third] * 9) == 15
    assert (
        peers.gemini_cli(chat(["I will now look into the matter and report back with what I find. "] * 12))
        == 10
    )


def test_the_interval_is_wilsons():
    assert Share(81, 263).interval == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert str(Share(0, 20)) == "0/20, 0.0 % (0.0 to 16.1)"


def test_it_runs_without_the_corpus(tmp_path):
    command = [sys.executable, "-m", "benchmarks.evaluation", "--runs", "1", "--corpus", tmp_path / "absent"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    assert "no corpus" in done.stderr
    assert all(rule in done.stdout for rule in ("driftline", "`streak`", "OpenHands", "Gemini CLI"))
