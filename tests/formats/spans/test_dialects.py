"""What each framework's spans say, beyond the conventions."""

import json

import pytest

from driftline.formats.spans.mapping import Mapper
from tests.formats.spans.samples import LLM, OUT
from tests.gateway.spans import (
    TRACE,
    Run,
    chat,
    document,
    invocation,
    key_values,
    span,
    tool,
    turns_from_json,
)

AGENT, CHAIN, TOOL = ({"openinference.span.kind": kind} for kind in ("AGENT", "CHAIN", "TOOL"))
STRANDS, ADK = {"gen_ai.system": "strands-agents"}, "gcp.vertex.agent."
AGENTS_SDK, SMOLAGENTS = (f"openinference.instrumentation.{name}" for name in ("openai_agents", "smolagents"))
CALL = {"name": "stock", "arguments": {"sku": "A7"}}
TEAM = "0a1b2c3d-0000-4000-8000-00000000000a"


def records(*spans, **options):
    return turns_from_json(document(*spans, **options))


def events(**bodies):
    named = ((f"gen_ai.{name.replace('_', '.')}", body) for name, body in bodies.items())
    return {"events": [{"name": name, "attributes": key_values(body)} for name, body in named]}


def raised(kind, message="it broke"):
    exception = {"name": "exception", "attributes": key_values({"exception.type": kind})}
    return {"status": {"code": 2, "message": message}, "events": [exception]}


def execution(attributes, **fields):
    return span(
        1, {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "stock", **attributes}, **fields
    )


def vercel_root(*names):
    calls = json.dumps([{"toolName": name} for name in names])
    said = {"ai.response.finishReason": "tool-calls", "ai.response.toolCalls": calls}
    return span(1, {"ai.operationId": "ai.generateText", **said})


def test_a_strands_step_with_the_result_before_it():
    result = [{"toolResult": {"toolUseId": "c0", "status": "error", "content": [{"text": "down"}]}}]
    asked = [{"text": "Checking."}, {"toolUse": {"toolUseId": "c1", "name": "stock", "input": {"sku": "A7"}}}]
    said = events(tool_message={"content": json.dumps(result)}, choice={"message": json.dumps(asked)})
    before, step = records(chat(1, extra=STRANDS, **said))
    assert (before["span"]["call_id"], before["tool"]["result"], before["tool"]["error"]) == (
        "c0",
        "down",
        True,
    )
    assert (step["output"], step["tool"], step["span"]["call_id"]) == ("Checking.", CALL, "c1")


def test_a_vercel_step():
    attributes = {
        "ai.operationId": "ai.streamText.doStream",
        "ai.telemetry.functionId": "buyer",
        "ai.response.toolCalls": json.dumps(
            [{"toolCallId": "c1", "toolName": "stock", "input": {"sku": "A7"}}]
        ),
        "ai.usage.inputTokens": 9,
        "ai.usage.cachedInputTokens": 4,
    }
    (step,) = records(span(1, attributes))
    assert (step["agent"], step["tool"], step["span"]["call_id"]) == ("buyer", CALL, "c1")
    assert step["tokens"] == {"input": 9, "output": 0, "cache_read": 4, "cache_write": 0}


ARGUMENTS = '{"sku": "A7"}'
EXECUTIONS = {
    "strands": execution(
        STRANDS, **events(tool_message={"content": ARGUMENTS}, choice={"message": '[{"text": "4 left"}]'})
    ),
    "vercel": span(
        1,
        {"ai.operationId": "ai.toolCall", "ai.toolCall.name": "stock"}
        | {"ai.toolCall.args": ARGUMENTS, "ai.toolCall.result": "4 left"},
    ),
    "adk": execution({f"{ADK}tool_call_args": ARGUMENTS, f"{ADK}tool_response": '{"result": "4 left"}'}),
    "openllmetry": execution(
        {
            "traceloop.span.kind": "tool",
            "gen_ai.tool.call.arguments": {"input_str": "", "metadata": {"step": 2}, "inputs": {"sku": "A7"}},
            "gen_ai.tool.call.result": {"output": "4 left", "kwargs": {"color": "green"}},
        }
    ),
    "smolagents": span(
        1,
        TOOL
        | {
            "tool.name": "stock",
            "input.value": f'{{"args": [], "kwargs": {ARGUMENTS}}}',
            "output.value": "4 left",
        },
    ),
}


@pytest.mark.parametrize("name", EXECUTIONS)
def test_an_execution_is_unwrapped(name):
    (found,) = records(EXECUTIONS[name], scope=SMOLAGENTS if name == "smolagents" else "")
    assert found["tool"] == CALL | {"result": "4 left"}


HIDDEN = {
    "adk": (execution({f"{ADK}tool_call_args": "{}", f"{ADK}tool_response": "{}"}), "", "ADK_CAPTURE"),
    "strands tool": (
        execution(
            STRANDS, **events(tool_message={"content": "[REDACTED]"}, choice={"message": "[REDACTED]"})
        ),
        "",
        "gen_ai_unredacted_attributes",
    ),
    "strands step": (chat(1, extra=STRANDS, **events(choice={"message": "[REDACTED]"})), "", "unredacted"),
    "pydantic ai": (chat(1, None, [("c1", "stock", None)]), "pydantic-ai", "include_content=True"),
    "autogen": (execution({"gen_ai.system": "autogen"}), "", "OpenAIInstrumentor"),
    "vercel": (span(1, {"ai.operationId": "ai.toolCall"}), "", "recordOutputs"),
    "agents sdk": (span(1, LLM), AGENTS_SDK, "trace_include_sensitive_data"),
    "openai": (chat(1), "opentelemetry.instrumentation.openai_v2", "gen_ai_latest_experimental"),
    "openllmetry": (chat(1, extra={"traceloop.workflow.name": "w"}), "", "TRACELOOP_TRACE_CONTENT"),
}


@pytest.mark.parametrize(("hidden", "scope", "cure"), HIDDEN.values(), ids=HIDDEN)
def test_hidden_content_is_no_loop_and_has_its_senders_cure(hidden, scope, cure):
    advice = []
    (found,) = turns_from_json(document(hidden, scope=scope), on_advice=advice.append)
    assert cure in found["span"]["cure"] and [cure in each for each in advice] == [True]
    copies = [
        hidden | {key: span(n)[key] for key in span(n) if "Nano" in key or key == "spanId"}
        for n in range(1, 9)
    ]
    summary = Run().send(*copies, scope=scope).finish()
    assert (summary.status, summary.findings) == ("unmeasured", [])


def test_hidden_arguments_are_not_the_same_arguments():
    hidden = TOOL | {"tool.name": "save", "input.value": "[REDACTED]", "output.value": "saved"}
    assert Run().send(*(span(n, hidden) for n in range(1, 9))).finish().findings == []


def test_no_advice_where_the_content_comes_in_another_span():
    advice = []
    spans = execution({"gen_ai.system": "autogen"}), chat(2, "a")
    turns_from_json(document(*spans), on_advice=advice.append)
    assert advice == []


FORCED = "Now it's time you MUST give your absolute best final answer."
GRAPH = CHAIN | {"metadata": '{"ls_integration": "langgraph"}'}
ENDINGS = {
    "an agent": (invocation(1, "a", **raised("shop.errors.OutOfStock")), "", ("error", "OutOfStock")),
    "a model": (chat(1, extra={"error.type": "500"}), "", ("error", "500")),
    "a message is no name": (chat(1, status={"code": 2, "message": "ada: no"}), "", ("error", None)),
    "an unknown limit": (
        invocation(1, "a", **raised("MaxIterationsReached")),
        "",
        ("step_limit", "MaxIterationsReached"),
    ),
    "a rate limit": (invocation(1, "a", **raised("RateLimitExceeded")), "", ("error", "RateLimitExceeded")),
    "a graph": (span(1, GRAPH, **raised("GraphRecursionError")), "", ("step_limit", "GraphRecursionError")),
    "pydantic ai": (
        invocation(1, "a", **raised("UsageLimitExceeded")),
        "",
        ("step_limit", "UsageLimitExceeded"),
    ),
    "agents sdk": (
        span(1, AGENT, status={"code": 2, "message": "Max turns exceeded"}),
        AGENTS_SDK,
        ("step_limit", None),
    ),
    "strands": (
        span(
            1,
            STRANDS | {"gen_ai.operation.name": "invoke_agent"},
            **events(choice={"finish_reason": "limit_turns"}),
        ),
        "",
        ("step_limit", None),
    ),
    "smolagents": (
        span(
            1,
            LLM
            | {"input.value": "An agent tried to answer a user query but it got stuck", f"{OUT}content": "a"},
        ),
        SMOLAGENTS,
        ("step_limit", None),
    ),
    "crewai": (
        span(
            1,
            LLM | {"llm.input_messages.0.message.content": FORCED},
        ),
        "",
        ("step_limit", None),
    ),
    "vercel": (vercel_root("read", "read", "read"), "", ("step_limit", None)),
    "a tool for the client to run": (vercel_root("read", "read", "confirm"), "", None),
    "a hand-off": (invocation(1, "a", **raised("langgraph.errors.ParentCommand")), "", None),
    "an interrupt": (span(1, GRAPH, **raised("GraphInterrupt")), "", None),
    "a cancellation": (invocation(1, "a", **raised("asyncio.CancelledError")), "", None),
    "a guardrail": (
        span(1, AGENT, status={"code": 2, "message": "Guardrail tripwire triggered"}),
        AGENTS_SDK,
        None,
    ),
    "a tool's error": (tool(1, "stock", **raised("Timeout")), "", None),
}


@pytest.mark.parametrize(("last", "scope", "expected"), ENDINGS.values(), ids=ENDINGS)
def test_how_a_run_ends(last, scope, expected):
    endings = [each["ending"] for each in records(last, scope=scope) if "ending" in each]
    assert [(each["how"], each.get("error")) for each in endings] == ([expected] if expected else [])


@pytest.mark.parametrize(
    "ignored",
    [
        execution({f"{ADK}event_id": "e"}, name="execute_tool (merged)"),
        execution({}, **raised("GraphInterrupt")),
        span(1, TOOL | {"metadata": '{"langgraph_node": "tools"}', "input.value": "A7"}),
    ],
    ids=["adk's parallel results", "an interrupt", "an interrupt under openinference"],
)
def test_a_tool_span_that_is_no_call(ignored):
    assert records(ignored) == []


def test_a_hand_off_counts_once():
    handoff = span(2, TOOL, name="handoff to Billing Desk")
    run = Run().send(chat(1, None, [("c1", "transfer_to_billing_desk", {})]), handoff, scope=AGENTS_SDK)
    assert (run.finish().tool_calls, run.turns[0].tool.result) == (1, "handoff to Billing Desk")


def test_smolagents_names_and_answers():
    call = f"{OUT}tool_calls.0.tool_call.function."
    asked = span(
        1, LLM | {f"{call}name": "final_answer", f"{call}arguments": '{"answer": "Done."}'}, parent=2
    )
    step, _ = records(asked, span(2, AGENT, name="buyer.run"), scope=SMOLAGENTS)
    assert (step["agent"], step["output"]) == ("buyer", "Done.")


def test_a_delegate_joins_its_callers_conversation():
    delegate = chat(
        1, "a", extra={"gen_ai.conversation.id": "own", "pydantic_ai.root_conversation_id": "root"}
    )
    assert turns_from_json(document(delegate), "conversation")[0]["run_id"] == "root"


@pytest.mark.parametrize(("parent", "run_id"), [(None, TEAM), (7, TRACE)], ids=["alone", "beneath a span"])
def test_an_autogen_team_is_one_run(parent, run_id):
    def message(number, **place):
        return span(
            number, {"messaging.destination": f"topic_{TEAM}.({TEAM})-T"}, name="autogen publish", **place
        )

    mapper = Mapper()
    requests = [message(1, parent=parent, trace="a" * 32)], [chat(2, "a"), message(3)], [chat(4, "b")]
    found = [
        each for spans in requests for each in mapper.map_json(document(*spans), pytest.fail, pytest.fail)
    ]
    assert [each["run_id"] for each in found] == [run_id, run_id]


SERVED = {
    "conventions": {
        "gen_ai.operation.name": "chat",
        "gen_ai.output.messages": [
            {
                "role": "assistant",
                "parts": [
                    {
                        "type": "server_tool_call",
                        "id": "s",
                        "name": "file_search",
                        "server_tool_call": ["key"],
                    },
                    {"type": "server_tool_call_response", "id": "s", "server_tool_call_response": ["page 3"]},
                ],
            }
        ],
    },
    "responses": LLM
    | {
        "output.value": json.dumps(
            {
                "usage": {},
                "output": [
                    {"type": "file_search_call", "id": "s", "queries": ["key"], "results": ["page 3"]}
                ],
            }
        )
    },
}


@pytest.mark.parametrize("attributes", SERVED.values(), ids=SERVED)
def test_a_tool_that_the_provider_runs_is_a_call_with_its_result(attributes):
    (step,) = records(span(1, attributes))
    assert step["tool"] == {"name": "file_search", "arguments": ["key"], "result": ["page 3"]}
    assert step["span"]["answered"]
