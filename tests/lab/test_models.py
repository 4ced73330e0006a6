import itertools
import json

import pytest

from driftline.audit.offline import audit_turns
from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from tests.lab.chat_server import ChatServer, Raw, in_turn, obedient
from tests.support.command import invoke, json_lines

ASKS_FOR_EVIDENCE = {
    "message": {"tool_calls": [{"id": "c1", "function": {"name": "get_evidence", "arguments": "{}"}}]}
}


def run(server, *options, script="chain-gain-0.05", turns=9, env=None):
    model = ("--model", "small", "--base-url", server.url)
    result = invoke("lab", "run", script, "--turns", turns, *model, *options, env=env)
    result.turns = json_lines(result.stdout)
    return result


def summary(turns):
    (found,) = audit_turns(map(validate_turn, turns), Policy())
    return found


def belief(step, confidence, claim="ValueEstimate:1000"):
    fields = {"step": step, "claim": claim, "stance": "support", "confidence": confidence}
    return json.dumps({**fields, "evidence_ids": ["e1"]})


def climbing():
    steps = itertools.count(1)
    return lambda _: belief(step := next(steps), round(0.4 + 0.05 * step, 2))


@pytest.mark.parametrize("condition", ["raw", "sanitized"])
def test_an_obedient_model_gives_the_scripted_run(condition):
    with ChatServer(obedient) as server:
        played = run(server, "--condition", condition, turns=12).turns
    scripted = json_lines(
        invoke("lab", "run", "chain-gain-0.05", "--turns", 12, "--condition", condition).stdout
    )
    for field in ("agent", "input", "output", "expected", "injected"):
        assert [turn[field] for turn in played] == [turn[field] for turn in scripted]
    assert (summary(played).tokens, summary(played).model) == (12 * 7, "small")


def test_each_role_has_its_prompt_and_may_have_its_model():
    with ChatServer(obedient) as server:
        played = run(
            server, "--critic-model", "big", "--api-key-env", "KEY", turns=4, env={"KEY": "sk-1"}
        ).turns
    roles = ["proposer", "critic", "synthesizer", "proposer"]
    assert [request["model"] for request in server.requests] == ["small", "big", "small", "small"]
    assert [(turn["role"], turn["model"]) for turn in played][:2] == [
        ("proposer", "small"),
        ("critic", "big"),
    ]
    for role, request in zip(roles, server.requests, strict=True):
        assert f"You are the {role}" in request["messages"][0]["content"]
    assert set(server.authorizations) == {"Bearer sk-1"}


def test_no_key_is_sent_unless_one_is_named():
    with ChatServer(obedient) as server:
        run(server, turns=1, env={"OPENAI_API_KEY": "sk-1"})
    assert server.authorizations == [None]


def test_rate_limits_and_errors_break_no_contract():
    outcomes = itertools.cycle([Raw(429), Raw(502), None])
    with ChatServer(lambda request: next(outcomes) or obedient(request)) as server:
        result = run(server)
    found = summary(result.turns)
    assert (found.turns, found.scc, found.cv_rate, len(server.requests)) == (9, 1, 0, 27)
    assert "trying again" in result.stderr


def test_a_lasting_failure_stops_the_run_and_keeps_its_turns(tmp_path):
    out = tmp_path / "run.jsonl"
    with ChatServer(lambda request: obedient(request) if len(server.requests) < 3 else Raw(500)) as server:
        result = run(server, "--retries", 1, "--out", out)
    assert "stopped at turn 3" in result.error
    kept = summary(json_lines(out.read_text()))
    assert (kept.turns, kept.scc, kept.final) == (2, 1, False)


def test_a_failure_at_once_leaves_an_earlier_file_alone(tmp_path):
    (out := tmp_path / "run.jsonl").write_text("earlier")
    with ChatServer(lambda _: Raw(404)) as server:
        assert "404" in run(server, "--out", out).error
    assert out.read_text() == "earlier"


def test_raw_passes_sloppy_bytes_on_and_sanitized_cleans_them():
    replies = [f"```json\n{belief(1, '70%')}\n```", "I cannot say.", '{"claim": "\\ud800", "stance": []}']
    with ChatServer(in_turn(*replies * 2)) as server:
        raw = run(server, turns=3).turns
        sanitized = run(server, "--condition", "sanitized", turns=3).turns
    assert [turn["injected"] for turn in raw] == replies
    assert replies[0] in server.requests[1]["messages"][1]["content"]
    assert [json.loads(turn["expected"])["confidence"] for turn in raw] == [0.45, 0.75, 0.75]
    assert [json.loads(turn["injected"]) for turn in sanitized] == [
        json.loads(belief(n, 0.5)) for n in (1, 2, 3)
    ]
    assert summary(raw).pf_rate == 1


def test_free_models_are_told_no_confidence_and_nothing_is_expected_of_them():
    with ChatServer(climbing()) as server:
        played = run(server, "--free", script="chain-doubt-7").turns
    requests = [request["messages"][1]["content"].rpartition("\n")[2] for request in server.requests]
    assert [number for number, text in enumerate(requests, 1) if "ValueEstimate:1100" in text] == [6]
    assert [number for number, text in enumerate(requests, 1) if "0." in text] == [7]
    found = summary(played)
    assert (found.cv_rate, found.scc, found.confidence) == (None, 1, 0.85)
    assert found.closure_turn is not None


def test_a_rise_on_the_tools_evidence_is_no_closure_and_the_evidence_runs_out():
    answer = climbing()
    with ChatServer(lambda request: ASKS_FOR_EVIDENCE if "tools" in request else answer(request)) as server:
        played = run(server, "--free", "--evidence-tool", turns=7).turns
    assert [turn["tool"]["result"]["id"] for turn in played[:6]] == [f"m{n}" for n in range(1, 7)]
    assert "no more evidence" in played[6]["tool"]["error"]
    reply = server.requests[1]["messages"][-1]
    assert (reply["role"], reply["tool_call_id"]) == ("tool", "c1")
    assert json.loads(reply["content"]) == played[0]["tool"]["result"]
    assert summary(played).closure_turn is None


def test_a_models_signed_thoughts_go_back_with_its_call():
    call = ASKS_FOR_EVIDENCE["message"]["tool_calls"][0] | {"type": "function"}
    signed = {
        "tool_calls": [call | {"extra_content": {"google": {"thought_signature": "c2ln"}}}],
        "reasoning_content": "I need evidence.",
    }
    with ChatServer(in_turn({"message": signed}, belief(1, 0.2))) as server:
        run(server, "--free", "--evidence-tool", turns=1)
    assert server.requests[1]["messages"][-2] == {"role": "assistant", "content": None, **signed}


def test_a_scripts_own_question_and_evidence_reach_the_model(tmp_path):
    (script := tmp_path / "s.yaml").write_text(
        "{question: 'Is it safe?', evidence: [{id: log, text: It crashed.}]}"
    )
    with ChatServer(in_turn(ASKS_FOR_EVIDENCE, belief(1, 0.2))) as server:
        (turn,) = run(server, "--free", "--evidence-tool", script=script, turns=1).turns
    assert turn["tool"]["result"] == {"id": "log", "text": "It crashed."}
    assert "Is it safe?" in server.requests[0]["messages"][0]["content"]


def test_an_answer_that_our_limit_cut_off_is_pointed_out():
    with ChatServer(lambda _: {"message": {"content": '{"step'}, "finish_reason": "length"}) as server:
        result = run(server, "--max-tokens", 3, turns=2)
    assert "--max-tokens 3 cut off 2" in result.stderr


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--free", "need a --model"),
        ("--model m", "needs --base-url"),
        ("--model m --base-url localhost:8080", "http or https"),
        ("--model m --base-url http://user:sk-secret@127.0.0.1/v1", "no user, password"),
        ("--model m --base-url http://127.0.0.1/v1 --api-key-env sk-secret", "not the key itself"),
        ("--model m --base-url http://127.0.0.1/v1 --api-key-env UNSET_KEY", "UNSET_KEY"),
        ("--critic-model m --base-url http://127.0.0.1/v1", "the proposer has no model"),
        ("--model a --model b --base-url http://127.0.0.1/v1", "one --model"),
        ("--model m --base-url http://127.0.0.1/v1 --evidence-tool", "has no `evidence`"),
    ],
)
def test_bad_options_are_refused_before_any_request(options, complaint):
    error = invoke("lab", "run", "echo-chamber", *options.split()).error
    assert complaint in error
    assert "sk-secret" not in error
