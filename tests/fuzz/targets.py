"""Each makes one input from a generator of chance, saves it at `path` and has it read, logged and folded.

A refusal with one of our errors is a right answer. Any other exception is a crash.
"""

import json
from contextlib import suppress

from driftline.errors import DriftlineError
from driftline.events.parsing import parse_turn
from driftline.events.policy import Policy, load_policy
from driftline.formats.outcomes import read_outcomes
from driftline.formats.spans.mapping import Mapper
from driftline.gateway.refusal import RefusedError
from driftline.gateway.span_batch import SpanBatch
from driftline.gateway.turns import take_turns
from tests.formats import samples
from tests.formats.logs.samples import FIX, WRITERS
from tests.formats.spans.samples import EXECUTIONS, STEPS
from tests.fuzz.damage import as_saved, corrupt, misplace
from tests.gateway.spans import as_protobuf, chat, document, invocation, logged_loop, tool
from tests.support.files import read_turns
from tests.support.runs import replay_histories

PRIVACY = [{}, {"redact": ["keys", "emails"], "patterns": [r"\d{4}"]}, {"keep_text": False}]
POLICIES = [Policy({"privacy": each, "corridor": {}}) for each in PRIVACY]

CALL = {"name": "refund", "id": "c1", "arguments": {"order": "A-58309"}, "result": {"error": "no"}}
RICH = {
    "run_id": "r1",
    "agent": "clerk",
    "system": "default",
    "timestamp": "2026-01-02T03:04:05Z",
    "task": "Refund A-58309",
    "input": [{"role": "user", "content": "Hi"}],
    "context": "Be brief.",
    "tokens": {"input": 9, "output": 1},
    "model": "gpt-4o",
    "cost_usd": 0.1,
    "tags": {"release": "v2"},
    "latency_s": 0.5,
    "parent_turn": 1,
    "ground_truth": 9,
    "event_id": "e1",
    "step_id": "s1",
}
TURNS = [
    *samples.turns(2),
    RICH | {"tool": CALL, "call_started": True, "event_id": "e0"},
    RICH | {"tool": CALL, "interaction": {"type": "VOTE", "metadata": {"agent_type": "honest"}}},
    RICH | {"belief": {"claim": "9", "confidence": "80%"}, "event_id": "e2", "lost_turns": 1},
    {"run_id": "r1", "agent": "sdk", "end_of_run": True, "ending": {"how": "error", "error": "OSError"}},
]
TREE = [chat(2, "a", [("c1", "get", {})], parent=1), tool(3, "get", "b", call="c1", parent=1)]
TRACES = [
    document(each, *TREE, invocation(1, "lead", parent=None))
    for each in (*STEPS.values(), *EXECUTIONS.values())
]
LOGS = document(*logged_loop()[1])
STEP = samples.steps(2)
FILES = [
    TURNS,
    {"messages": samples.CHAT},
    samples.otlp(STEP),
    samples.tempo(STEP),
    samples.jaeger(STEP),
    *TRACES[:3],
]
FILES += [write(FIX) for write in WRITERS.values()]
POLICY = {
    "privacy": PRIVACY[1],
    "rules": [{"name": "large", "when": "turn.tool.arguments.amount > 500", "severity": "critical"}],
    "systems": {"shop": {"contract": "json_schema", "json_schema": {"pattern": "^a+$"}, "corridor": {}}},
}


def _written(value, random):
    if isinstance(value, list) and random.random() < 0.7:
        return "\n".join(map(json.dumps, value))
    return json.dumps(value, indent=random.choice([None, 1]), ensure_ascii=False)


def _fold(batch):
    assert "internal" not in batch.refusals, [each.detail for each in batch.dead_letters]
    arrivals = [parse_turn(entry.value) for entry in batch.entries]
    with suppress(DriftlineError):
        replay_histories(arrivals, batch.policy)


def turns_route(random, path):
    path.write_bytes(body := as_saved(_written(misplace(TURNS, random), random), random))
    with suppress(RefusedError):
        _fold(take_turns(body, random.choice(POLICIES))[0])


def otlp_routes(random, path):
    logs, binary = random.random() < 0.2, random.random() < 0.3
    sample = LOGS if logs else random.choice(TRACES)
    body = (
        corrupt(as_protobuf(sample), random)
        if binary
        else as_saved(json.dumps(misplace(sample, random)), random)
    )
    path.write_bytes(body)
    spans = SpanBatch(random.choice(POLICIES), Mapper("trace"), logs=logs)
    with suppress(RefusedError):
        spans.take_request(body, binary)
        spans.reply(binary)
        _fold(spans.batch)


def files(random, path):
    path.write_bytes(as_saved(_written(misplace(random.choice(FILES), random), random), random, packed=True))
    with suppress(DriftlineError):
        replay_histories(list(read_turns(str(path), lambda _: None)), POLICIES[0])


def policies(random, path):
    path.write_bytes(as_saved(json.dumps(misplace(POLICY, random), indent=1), random))
    with suppress(DriftlineError):
        load_policy(path)


def outcomes(random, path):
    rows = misplace([{"run_id": "r1", "success": True}, {"run_id": "Zoë", "success": "no"}], random)
    table = "Results\nrun_id;success\n" + "".join(f"{row}\n" for row in ("r1;TRUE", '"Zoë";0'))
    path.write_bytes(as_saved(random.choice([_written(rows, random), table]), random, packed=True))
    with suppress(DriftlineError):
        read_outcomes(str(path))


TARGETS = [*[turns_route, otlp_routes, files, files] * 2, policies, outcomes]
