from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from tests.support.runs import replay_histories

HONEST = {"agent_type": "honest"}


def turn(agent="a", run_id="r", **interaction):
    return {"run_id": run_id, "agent": agent, "interaction": interaction}


def history(*turns, **anchor):
    (run,) = replay_histories(map(validate_turn, turns), Policy({"anchor": anchor}))
    return run


def signals(event, **anchor):
    return history(event, **anchor).steps[0].signals
