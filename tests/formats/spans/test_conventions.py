"""What one span says, in each convention."""

import base64

import pytest

from tests.formats.spans.samples import ARGUMENTS, EXECUTIONS, LLM, OUT, STEPS
from tests.gateway.spans import TRACE, Run, chat, document, span, tool, turns_from_json


def only_event(*spans, **options):
    (found,) = turns_from_json(document(*spans, **options))
    return found


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_a_model_step(step):
    found = only_event(step)
    assert (found["output"], found["tool"]) == ("Checking.", {"name": "stock", "arguments": ARGUMENTS})
    assert (found["span"]["call_id"], found["latency_s"], "content" in found) == ("c1", 0.5, False)


@pytest.mark.parametrize("execution", EXECUTIONS.values(), ids=EXECUTIONS)
def test_an_execution(execution):
    assert only_event(execution)["tool"] == {"name": "stock", "arguments": ARGUMENTS, "result": "4 left"}


@pytest.mark.parametrize(
    ("attributes", "agent"),
    [
        ({"driftline.agent": "mine", "gen_ai.agent.name": "theirs"}, "mine"),
        ({"graph.node.id": "Researcher"}, "Researcher"),
        ({"metadata": '{"lc_agent_name": "buyer", "langgraph_node": "model"}'}, "buyer"),
        ({"metadata": '{"langgraph_node": "critic"}'}, "critic"),
        ({"metadata": '{"langgraph_node": "model", "langgraph_checkpoint_ns": "buyer:1|model:2"}'}, "buyer"),
        ({"metadata": '{"langgraph_node": "model", "langgraph_checkpoint_ns": "model:2"}'}, "shop"),
        ({"traceloop.association.properties.langgraph_node": "critic"}, "critic"),
    ],
)
def test_the_agents_name(attributes, agent):
    assert only_event(chat(1, "a", extra=attributes))["agent"] == agent


def test_long_names_fit_and_stay_apart():
    summary = Run().send(*(chat(n, "a", agent="x" * 300 + str(n)) for n in (1, 2))).finish()
    assert len(summary.agents) == 2


def test_our_own_attributes():
    ours = {"confidence": 0.7, "claim": "up", "evidence_ids": ["e1"], "run_id": "job-4", "system": "ops"}
    found = only_event(chat(1, extra={f"driftline.{key}": value for key, value in ours.items()}))
    assert found["belief"] == {"claim": "up", "confidence": 0.7, "evidence_ids": ["e1"]}
    assert (found["run_id"], found["system"]) == ("job-4", "ops")


def test_an_unnamed_service_is_the_default_system():
    found = only_event(chat(1, "a"), service="unknown_service:python")
    assert (found["system"], found["agent"]) == ("default", "agent")


@pytest.mark.parametrize("trace", [TRACE.upper(), base64.b64encode(bytes.fromhex(TRACE)).decode()])
def test_the_run_is_the_trace_in_lower_case_hex(trace):
    assert only_event(chat(1, "a", trace=trace))["run_id"] == TRACE


def test_flat_messages_are_sorted_as_numbers():
    roles = ["system", "user", *["assistant", "user"] * 5]
    prompt = {}
    for index in sorted(range(len(roles)), key=str):
        prompt |= {f"gen_ai.prompt.{index}.role": roles[index], f"gen_ai.prompt.{index}.content": f"m{index}"}
    found = only_event(chat(1, "a", extra=prompt))
    assert (found["task"], found["input"]) == ("m1", "m11")


@pytest.mark.parametrize("text", ['[{"type": "fruit"}]', ' {"a":  1}\n', "[1, 2", ""])
def test_an_output_is_kept_byte_for_byte(text):
    assert only_event(span(1, LLM | {f"{OUT}content": text}))["output"] == text


CUT = '{"choices": [{"message": {"content": "'
BLIND = {
    "off": (chat(1), "missing", "CAPTURE_MESSAGE_CONTENT"),
    "hidden": (span(1, LLM | {f"{OUT}content": "__REDACTED__"}), "redacted", "OPENINFERENCE_HIDE_OUTPUTS"),
    "all hidden": (span(1, LLM | {"output.value": "__REDACTED__"}), "redacted", "OPENINFERENCE_HIDE_OUTPUTS"),
    "dropped": (span(1, LLM, droppedAttributesCount=3), "truncated", "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"),
    "cut messages": (chat(1, extra={"gen_ai.output.messages": '[{"role": "as'}), "truncated", "LENGTH_LIMIT"),
    "cut text": (
        span(
            1,
            LLM
            | {f"{OUT}content": "{" * len(CUT), "output.value": CUT, "output.mime_type": "application/json"},
        ),
        "truncated",
        "LENGTH_LIMIT",
    ),
}


@pytest.mark.parametrize(("step", "content", "setting"), BLIND.values(), ids=BLIND)
def test_content_that_is_not_there_is_unmeasured_and_names_its_setting(step, content, setting):
    advice = []
    (found,) = turns_from_json(document(step), on_advice=advice.append)
    assert (found["content"], [setting in each for each in advice]) == (content, [True])
    summary = Run({"contract": "belief"}).send(step).finish()
    assert (summary.status, summary.pf_rate, summary.turns) == ("unmeasured", None, 1)


@pytest.mark.parametrize("hidden", [None, "__REDACTED__"])
def test_hidden_calls_do_not_look_like_a_loop(hidden):
    summary = Run().send(*(tool(number, "search", hidden) for number in range(1, 30))).finish()
    assert (summary.tool_calls, summary.findings) == (29, [])


def test_tool_spans_with_only_a_name_do_not_make_a_run_look_healthy():
    assert Run().send(chat(1), tool(2, "a"), tool(3, "b"), tool(4, "c")).finish().status == "unmeasured"


def test_structured_output_that_comes_as_a_tool_call_is_the_answer():
    steps = [
        chat(n, None, [(f"c{n}", "Belief", {"claim": "up", "confidence": 0.3 + n / 20})])
        for n in range(1, 12)
    ]
    summary = Run().send(*steps).finish()
    assert ([finding.kind for finding in summary.findings], summary.tool_calls) == (["closure"], 0)


def test_a_model_call_that_failed_is_no_turn():
    summary = Run().send(chat(1, status={"code": 2}), chat(2, "a")).finish()
    assert (summary.turns, summary.coverage) == (1, 1)


def test_a_result_is_logged_once_when_its_execution_is_in_the_request():
    spans = [tool(1, "stock", "4 left", call="c1"), chat(2, "a", results={"c1": "4 left", "c2": "none"})]
    assert [event["span"]["role"] for event in turns_from_json(document(*spans))] == [
        "tool",
        "result",
        "model",
    ]
