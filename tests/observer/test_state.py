"""The detectors' state is small, survives being stored, and needs no text."""

from random import Random

import msgspec
import orjson
import pytest

from benchmarks.evaluation.beliefs import BELIEF_FAMILIES
from benchmarks.evaluation.cases import generate
from benchmarks.evaluation.talk_runs import TALK_FAMILIES, fresh_sentence
from benchmarks.evaluation.tool_runs import TOOL_FAMILIES
from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from driftline.gateway.intake import prepare
from tests.support.runs import beliefs, call, replay, stored

CASES = [
    case
    for case in generate(BELIEF_FAMILIES | TOOL_FAMILIES | TALK_FAMILIES, seed=3, runs=1)
    if len(case.turns) < 300
]


def size(state):
    return len(msgspec.msgpack.encode([state.closure, state.loops, state.corridor]))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.family)
def test_a_restart_after_every_turn_changes_nothing(case):
    assert replay(case.turns, between=stored)[:2] == replay(case.turns)[:2]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.family)
def test_a_log_that_keeps_no_text_gives_the_same_findings(case):
    private = Policy({"privacy": {"keep_text": False}})
    logged = [orjson.loads(prepare(validate_turn(turn), private).value) for turn in case.turns]
    blind, plain = replay(logged).summary, replay(case.turns).summary
    assert (blind.findings, blind.retry_ratio) == (plain.findings, plain.retry_ratio)


def test_an_ordinary_run_takes_little_room():
    assert size(replay(beliefs([0.5] * 300, agents=3)).state) < 400
    assert size(replay([call(f"tool-{n % 5}", n, n) for n in range(300)]).state) < 1500


def test_state_stops_growing_with_a_thousand_agents_and_tools():
    random = Random(0)
    lines = [fresh_sentence(random, 100) for _ in range(7)]

    def turns(count):
        for n in range(count):
            agent = f"agent-{n // 3 % 1000}"
            yield {**call(f"{n % 1000:x>200}", n, "no", True), "agent": agent, "parent_turn": 10**9 + n}
            yield {"agent": agent, "output": lines[n % 7], "task": "字" * 2000}
            yield {
                **beliefs([0.5], stance=("support", "reject")[n % 2])[0],
                "agent": f"agent-{n // 2 % 1000}",
            }

    early, late = size(replay(turns(2000)).state), size(replay(turns(3000)).state)
    assert late < 1.05 * early
    assert late < 250_000
