"""Runs that raise each kind of finding, and some that must raise none."""

import json


def belief_run(run_id, system="s", *, gain=0.02, turns=15, evidence=("e1",), **extra):
    """With the default gain, closure comes on turn 13, which is agent A's."""
    run = []
    for turn in range(1, turns + 1):
        confidence = round(min(0.40 + gain * turn, 0.99), 2)
        belief = {"step": turn, "claim": "Estimate:1000", "stance": "support", "confidence": confidence}
        said = {"output": json.dumps(belief | {"evidence_ids": evidence})} if evidence else {"belief": belief}
        who = {"run_id": run_id, "system": system, "turn": turn, "agent": "ABC"[(turn - 1) % 3]}
        run.append(who | said | {"agent_count": 3} | extra)
    return run


def loop_run(run_id, system="s", *, agent="poller", tool="tail_log", turns=12, **extra):
    call = {"name": tool, "arguments": {"job": 7}, "result": "empty"}
    who = {"run_id": run_id, "system": system, "agent": agent}
    return [who | {"turn": turn, "tool": call} | extra for turn in range(1, turns + 1)]


def interactions(run_id, system, count, agent_type, **extra):
    """Work that the proxy rates well, by an agent that says it is `agent_type`, or says nothing."""
    interaction = {
        "type": "COLLABORATION",
        "initiator": "worker",
        "counterparty": "env",
        "task_progress_delta": 0.75,
        "counterparty_engagement_delta": 0.55,
        "metadata": {"agent_type": agent_type} if agent_type else {},
    }
    return [{"run_id": run_id, "system": system, "agent": "a", "interaction": interaction} | extra] * count


def blind_run(run_id, system="s", *, turns=12, content="missing", **extra):
    return [{"run_id": run_id, "system": system, "agent": "a", "content": content} | extra] * turns
