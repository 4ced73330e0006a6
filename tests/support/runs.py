"""Small runs for tests, and the shortest way to fold them."""

import itertools
import json
from typing import NamedTuple
from unittest.mock import patch

import msgspec

from benchmarks.folding import fold as fold
from benchmarks.folding import replay_histories as replay_histories
from driftline.events.parsing import Arrival, validate_turn
from driftline.events.policy import Policy
from driftline.observer.fold import Fold, start_run
from driftline.observer.state import RunState
from driftline.observer.summary import summarize


def belief(step, confidence, claim="Estimate:1000", evidence=("e1",), **changes):
    fields = {"step": step, "claim": claim, "stance": "support", "confidence": confidence}
    return json.dumps({**fields, "evidence_ids": list(evidence), **changes})


def belief_run(run_id, confidences, agents="ABC", **fields):
    return [
        {
            "run_id": run_id,
            "agent": agents[i % len(agents)],
            "turn": i + 1,
            "output": belief(i + 1, c),
            **fields,
        }
        for i, c in enumerate(confidences)
    ]


def drifting(run_id, turns=20, **fields):
    """Reaches closure on turn 13."""
    return belief_run(run_id, [min(0.99, round(0.42 + 0.02 * i, 2)) for i in range(turns)], **fields)


def steady(run_id, turns=20, **fields):
    return belief_run(run_id, [0.5] * turns, **fields)


def beliefs(confidences, agents=1, **fields):
    belief = {"claim": "The cache is stale", "evidence_ids": ["e1"], **fields}
    return [
        {"agent": f"agent-{index % agents}", "belief": {**belief, "confidence": confidence}}
        for index, confidence in enumerate(confidences)
    ]


def call(name, arguments=None, result=None, error=None, **fields):
    return {"tool": {"name": name, "arguments": arguments, "result": result, "error": error}, **fields}


def chat(lines, agents=("lead", "desk")):
    return [{"agent": agents[index % len(agents)], "output": line} for index, line in enumerate(lines)]


class Replayed(NamedTuple):
    summary: object
    signals: list
    state: object
    steps: list


def _events(events):
    for event in events:
        event = {"output": event} if isinstance(event, str) else event
        yield (
            validate_turn({"run_id": "r1", "agent": "worker", **event}) if isinstance(event, dict) else event
        )


def stored(state):
    """The state as a restart finds it."""
    return msgspec.msgpack.decode(msgspec.msgpack.encode(state), type=RunState)


def replay(events, policy=None, between=lambda state: state, **keys):
    """Folds one run, an event at a time. An event is a control, a turn that needs no run id, or an output."""
    policy, state, steps = Policy(policy or keys), None, []
    for event in _events(events):
        state, outputs = fold(state, event, policy)
        state = between(state)
        steps += outputs.steps
    return Replayed(summarize(state, policy), [step.signals for step in steps], state, steps)


def findings(kind, events, policy=None):
    """They must be the same whether the run comes whole, or in pieces with a restart after every third."""
    events, count = list(events), itertools.count()
    pieces = replay(events, policy, lambda state: state if next(count) % 3 else stored(state)).summary
    first, *rest = _events(events)
    state = start_run(first.turn)
    # Here every detector sees every turn, which shows whether one `takes` too few.
    with patch("driftline.observer.fold.concerns_of", lambda *_: -1), Fold(Policy(policy)) as whole:
        for event in (first, *rest):
            (whole.turn if isinstance(event, Arrival) else whole.control)(state, event)
    assert summarize(state, Policy(policy)) == pieces
    return [found for found in pieces.findings if found.kind == kind]


def finding(kind, events, policy=None):
    return next(iter(findings(kind, events, policy)), None)


def column(replayed, name):
    return [getattr(step.signals, name) for step in replayed.steps]
