"""Small runs, written by the test, and what the fold makes of them."""

from typing import NamedTuple

from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from driftline.observer.fold import fold
from driftline.observer.summary import summarize


class Replayed(NamedTuple):
    summary: object
    signals: list
    state: object


def replay(events, policy=None, between=lambda state: state):
    """`events` are turns, which need no run id, and controls."""
    policy, state, signals = Policy(policy), None, []
    for event in events:
        if isinstance(event, dict):
            event = validate_turn({"run_id": "r1", "agent": "worker", **event})
        state, outputs = fold(state, event, policy)
        state = between(state)
        signals += [step.signals for step in outputs.steps]
    return Replayed(summarize(state, policy), signals, state)


def finding(kind, events, policy=None):
    return next((found for found in replay(events, policy).summary.findings if found.kind == kind), None)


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
