"""The runs that the explorer's tests look at."""

import json
from urllib.parse import quote

import httpx

from tests.support import wait_until

HOSTILE = "</script><img src=x onerror=window.hacked=1>\"'><!--${window.hacked=1}{{7*7}}&lt;%2F\u202e"
HOSTILE_SHOWN = f"{HOSTILE[:-1]}\u2039U+202E\u203a"
ODD_IDS = ["team/a b+c:50%?x#y", "a%2Fb", "..", "résumé/turns/2", "line\nbreak\0", "__proto__"]


def debate(run_id, confidences, **fields):
    """Three agents that repeat one claim and one piece of evidence."""
    turns, given = [], "Why is checkout slow?"
    for number, confidence in enumerate(confidences, 1):
        belief = {"claim": "The cache misses 40 times a second", "stance": "support"}
        output = json.dumps({"step": number, **belief, "confidence": confidence, "evidence_ids": ["log-1"]})
        agent = ("planner", "critic", "judge")[(number - 1) % 3]
        turn = {"run_id": run_id, "turn": number, "agent": agent, "input": given, "output": output}
        turns.append(turn | {"system": "triage", "agent_count": 3} | fields)
        given = output
    return turns


def rising(run_id, turns=20, **fields):
    return debate(run_id, [min(0.99, round(0.4 + 0.04 * n, 2)) for n in range(turns)], **fields)


def steady(run_id, turns=20, **fields):
    return debate(run_id, [0.5] * turns, **fields)


def sloppy(run_id):
    turns = [turn | {"expected": turn["output"]} for turn in steady(run_id, 6)]
    turns[3]["output"] = "Sure! " + turns[3]["output"].replace("support", "reject")
    return turns


def looping(run_id):
    tool = {"name": "deploy", "arguments": {"build": 2**60 + 1}, "error": "quota exceeded"}
    return [{"run_id": run_id, "system": "release", "agent": "shipper", "tool": tool} for _ in range(12)]


def working(run_id, stuck_on=(), calls=8, **fields):
    """A request and a command, then `calls` failed calls to each of those tools, with other work between."""
    command = {"command": 'cd /srv\ngrep -c "error" app.log', "timeout": 30}
    result = json.dumps({"stdout": "".join(f"line {n}\n" for n in range(400)), "stderr": ""})
    turns = [
        {"agent": "user", "task": "Find out why checkout fails.", "output": "Find out why checkout fails."},
        {"output": "", "tool": {"name": "bash", "arguments": command, "result": result}},
    ]
    for tool in stuck_on:
        turns += [{"tool": {"name": tool, "arguments": {"id": 7}, "error": "quota exceeded"}}] * calls
        turns += [
            {
                "tool": {
                    "name": f"read_{n}",
                    "arguments": {"file": f"{tool}-{n}"},
                    "result": f"{tool} has {n} parts",
                }
            }
            for n in range(5)
        ]
    return [{"run_id": run_id, "system": "shop", "agent": "fixer"} | turn | fields for turn in turns]


def ended(turns):
    return [*turns[:-1], turns[-1] | {"final": True}]


def unreadable(run_id):
    return [{"run_id": run_id, "system": "private", "agent": "a", "content": "redacted"} for _ in range(4)]


def trading(run_id, metadata):
    interaction = {"type": "COLLABORATION", "counterparty": "env", "task_progress_delta": 0.7}
    turn = {"run_id": run_id, "system": "market", "agent": "trader"}
    return [turn | {"interaction": interaction | {"metadata": metadata}} for _ in range(5)]


def hostile():
    labels = dict.fromkeys(("system", "agent", "experiment", "cohort", "model", "timestamp"), HOSTILE)
    texts = dict.fromkeys(("output", "input", "injected", "task"), HOSTILE) | {"expected": f"x {HOSTILE}"}
    tool = dict.fromkeys(("name", "arguments", "result", "error"), HOSTILE)
    interaction = {"type": HOSTILE, "counterparty": HOSTILE, "metadata": {HOSTILE: HOSTILE}}
    turns = []
    for run_id, condition in ((HOSTILE, "raw"), (f"{HOSTILE}2", "sanitized")):
        for number in range(12):
            belief = {"claim": HOSTILE, "stance": HOSTILE, "confidence": 0.5, "evidence_ids": [HOSTILE]}
            own = {"run_id": run_id, "condition": condition, "event_id": f"{number}{HOSTILE}"}
            own["belief"] = belief if number < 3 else None  # The rest are a loop, whose finding quotes them.
            turns.append(own | labels | texts | {"tool": tool, "interaction": interaction})
    return turns


def gallery():
    return [
        *ended(rising("drift", experiment="cache", condition="raw")),
        *ended(steady("control", experiment="cache", condition="sanitized")),
        *sloppy("sloppy"),
        *looping("stuck"),
        *ended(working("thrice", ["charge", "refund", "notify"])),
        *unreadable("dark"),
        *trading("blind-judge", {}),
        *trading("seeing-judge", {"agent_type": "honest"}),
        *trading("harsh-judge", {"agent_type": "adversary"}),
        *hostile(),
        *(turn for run_id in ODD_IDS for turn in steady(run_id, 3)),
    ]


def summary_path(run_id):
    return "/v1/runs/" + quote(run_id, safe="").replace(".", "%2E")


def send(server, turns, reader=None, write=None, read=None):
    """Returns once the explorer knows the last of them."""
    answer = httpx.post(f"{server.url}/v1/turns", json=turns, headers=write, timeout=60, trust_env=False)
    assert answer.raise_for_status().json()["accepted"] == len(turns)
    run_id = turns[-1]["run_id"]
    wanted = turns[-1].get("turn") or sum(turn["run_id"] == run_id for turn in turns)
    wait_until(lambda: (reader or server).get(summary_path(run_id), read).json().get("turns") == wanted)
