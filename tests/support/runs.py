"""Small runs for tests, and the shortest way to fold them."""

import json

from driftline.audit.offline import replay_histories
from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy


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


def replay(turns, **policy):
    """Folds one run. A turn may be just its output; `run_id` and `agent` are filled in."""
    events = [{"run_id": "r", "agent": "A", **(t if isinstance(t, dict) else {"output": t})} for t in turns]
    (history,) = replay_histories(map(validate_turn, events), Policy(policy))
    return history


def column(history, name):
    return [getattr(step.signals, name) for step in history.steps]
