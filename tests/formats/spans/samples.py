"""One model step and one execution, as each convention writes them."""

import json

from tests.gateway.spans import key_values, span, tool

ARGUMENTS = {"sku": "A7"}
OPENAI_CALL = {"id": "c1", "type": "function", "function": {"name": "stock", "arguments": '{"sku": "A7"}'}}
OPENAI_MESSAGE = {"role": "assistant", "content": "Checking.", "tool_calls": [OPENAI_CALL]}
PARTS = [
    {"type": "reasoning", "content": "first the stock"},
    {"type": "text", "content": "Checking."},
    {"type": "tool_call", "id": "c1", "name": "stock", "arguments": ARGUMENTS},
]
MESSAGES = [{"role": "assistant", "parts": PARTS}, {"role": "assistant", "parts": [{"content": "Another."}]}]
CHAT, LLM = {"gen_ai.operation.name": "chat"}, {"openinference.span.kind": "LLM"}
OUT = "llm.output_messages.0.message."


def event(name, attributes):
    return {"events": [{"name": name, "attributes": key_values(attributes)}]}


STEPS = {
    "messages as text": span(1, CHAT | {"gen_ai.output.messages": json.dumps(MESSAGES)}),
    "messages as a value": span(1, CHAT | {"gen_ai.output.messages": MESSAGES}),
    "details event": span(
        1, CHAT, **event("gen_ai.client.inference.operation.details", {"gen_ai.output.messages": MESSAGES})
    ),
    "choice event": span(1, CHAT, **event("gen_ai.choice", {"message": json.dumps(OPENAI_MESSAGE)})),
    "completion event": span(
        1, CHAT, **event("gen_ai.content.completion", {"gen_ai.completion": json.dumps([OPENAI_MESSAGE])})
    ),
    "flat": span(
        1,
        {
            "llm.request.type": "chat",
            "gen_ai.prompt.name": "not a message",
            "gen_ai.completion.0.content": "Checking.",
            "gen_ai.completion.0.tool_calls.0.id": "c1",
            "gen_ai.completion.0.tool_calls.0.name": "stock",
            "gen_ai.completion.0.tool_calls.0.arguments": '{"sku": "A7"}',
        },
    ),
    "openinference": span(
        1,
        LLM
        | {
            f"{OUT}contents.0.message_content.type": "text",
            f"{OUT}contents.0.message_content.text": "Checking.",
            f"{OUT}tool_calls.0.tool_call.id": "c1",
            f"{OUT}tool_calls.0.tool_call.function.name": "stock",
            f"{OUT}tool_calls.0.tool_call.function.arguments": '{"sku": "A7"}',
        },
    ),
    "openinference response": span(
        1, LLM | {"output.value": json.dumps({"choices": [{"message": OPENAI_MESSAGE}]})}
    ),
    "google adk": span(
        1,
        {
            "gen_ai.request.model": "m",
            "gen_ai.usage.output_tokens": 3,
            "gcp.vertex.agent.llm_response": json.dumps(
                {
                    "content": {
                        "parts": [
                            {"text": "hm", "thought": True},
                            {"text": "Checking."},
                            {"function_call": {"id": "c1", "name": "stock", "args": ARGUMENTS}},
                        ]
                    }
                }
            ),
        },
    ),
}


WRAPPED = {"content": "4 left", "tool_call_id": "c1", "id": "differs-each-time", "status": "success"}
EXECUTIONS = {
    "genai": tool(1, "stock", "4 left", arguments=ARGUMENTS),
    "openinference langchain": span(
        1,
        {
            "openinference.span.kind": "TOOL",
            "tool.name": "stock",
            "input.value": json.dumps(ARGUMENTS),
            "output.value": json.dumps({"type": "tool", "data": WRAPPED}),
        },
    ),
    "traceloop": span(
        1,
        {
            "traceloop.span.kind": "tool",
            "traceloop.entity.name": "stock",
            "traceloop.entity.input": json.dumps(ARGUMENTS),
            "traceloop.entity.output": json.dumps({"output": {"lc": 1, "kwargs": WRAPPED}}),
        },
    ),
}
