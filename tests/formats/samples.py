"""Small recordings of our own, in each format that the readers take."""

import base64
import json

from tests.support.files import read_turns

TRACE = "00" + "5b" * 15
START_NS = 1_760_000_000 * 10**9


def turns(count=3, run_id="r1", numbered=True):
    """One agent pair growing surer of one claim, with no new evidence."""
    return [
        {
            "run_id": run_id,
            "agent": ("Zoë", "critic")[index % 2],
            "output": json.dumps(
                {
                    "step": index + 1,
                    "claim": "the café opens at nine",
                    "stance": "support",
                    "confidence": min(0.99, round(0.4 + 0.05 * index, 2)),
                    "evidence_ids": ["e1"],
                },
                ensure_ascii=False,
            ),
            **({"turn": index + 1} if numbered else {}),
        }
        for index in range(count)
    ]


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def save(path, content):
    content = content if isinstance(content, str | bytes) else json.dumps(content, indent=2)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(path)


def read(path, content, options=None):
    """The file's turns as dicts, without the notices of what it lost, and its problems."""
    problems = []
    found = [json.loads(each.body) for each in read_turns(save(path, content), problems.append, options)]
    return [turn for turn in found if "lost_turns" not in turn or "turn" in turn], problems


def call(call_id, name, arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


CHAT = [
    {"role": "system", "content": "You answer stock questions."},
    {"role": "user", "content": "Are A7 and B2 in stock?"},
    {
        "role": "assistant",
        "content": "Checking both.",
        "tool_calls": [call("c1", "stock", '{"sku":"A7"}'), call("c2", "stock", '{"sku":"B2"}')],
    },
    {"role": "tool", "tool_call_id": "c2", "content": "Error: no such sku"},
    {"role": "tool", "tool_call_id": "c1", "content": "4 left"},
    {"role": "assistant", "content": [{"type": "text", "text": "Only A7."}]},
    {"role": "user", "content": "Thanks"},
]


def steps(count=3, trace=TRACE, conversation="talk-1", padding=0):
    """An agent's span over `count` model calls, as (id, parent, start, end, attributes). Times are in µs."""
    root = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "buyer"}
    found = [(f"{1:016x}", "", 0, 10 * count + 10, root | {"gen_ai.conversation.id": conversation})]
    for index in range(count):
        text = f"step {index + 1}" + " ." * padding
        answer = [{"role": "assistant", "parts": [{"type": "text", "content": text}]}]
        attributes = {"gen_ai.operation.name": "chat", "gen_ai.output.messages": json.dumps(answer)}
        found.append((f"{index + 2:016x}", f"{1:016x}", 10 * index + 1, 10 * index + 9, attributes))
    return [(trace, *span) for span in found]


def _pairs(attributes):
    return [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]


def otlp(spans, keys=("resourceSpans", "scopeSpans"), write_id=str):
    converted = [
        {
            "traceId": write_id(trace),
            "spanId": write_id(span_id),
            "parentSpanId": write_id(parent),
            "name": attributes["gen_ai.operation.name"],
            "kind": "SPAN_KIND_CLIENT",
            "startTimeUnixNano": str(START_NS + start * 1000),
            "endTimeUnixNano": str(START_NS + end * 1000),
            "attributes": _pairs(attributes),
        }
        for trace, span_id, parent, start, end, attributes in spans
    ]
    return {
        keys[0]: [
            {"resource": {"attributes": _pairs({"service.name": "shop"})}, keys[1]: [{"spans": converted}]}
        ]
    }


def tempo(spans):
    keys = ("batches", "instrumentationLibrarySpans")
    return otlp(spans, keys, lambda text: base64.b64encode(bytes.fromhex(text)).decode())


def jaeger(spans):
    trace_id = spans[0][0].lstrip("0")
    converted = [
        {
            "traceID": trace_id,
            "spanID": span_id,
            "operationName": attributes["gen_ai.operation.name"],
            "references": [{"refType": "CHILD_OF", "traceID": trace_id, "spanID": parent}] if parent else [],
            "startTime": START_NS // 1000 + start,
            "duration": end - start,
            "tags": [{"key": key, "type": "string", "value": value} for key, value in attributes.items()],
            "processID": "p1",
        }
        for _, span_id, parent, start, end, attributes in spans
    ]
    trace = {"traceID": trace_id, "spans": converted, "processes": {"p1": {"serviceName": "shop"}}}
    return {"data": [trace], "total": 0, "errors": None}


CHAT_DIALECTS = {
    "legacy function call": [
        {"role": "assistant", "content": None, "function_call": {"name": "find", "arguments": "q"}},
        {"role": "function", "name": "find", "content": "found"},
    ],
    "responses items": [
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "id": "fc", "call_id": "c", "name": "find", "arguments": "q"},
        {"type": "function_call_output", "call_id": "c", "output": "found"},
    ],
    "content blocks": [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "find", "input": "q"}]},
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "found"}]}
            ],
        },
    ],
    "langchain": [
        {"type": "human", "data": {"content": "Look it up"}},
        {"type": "ai", "data": {"content": "", "tool_calls": [{"id": "c", "name": "find", "args": "q"}]}},
        {"type": "tool", "data": {"content": "found", "tool_call_id": "c"}},
    ],
    "langchain, serialised": [
        {
            "lc": 1,
            "id": ["AIMessage"],
            "kwargs": {"content": "", "tool_calls": [{"id": "c", "name": "find", "args": "q"}]},
        },
        {"lc": 1, "id": ["ToolMessage"], "kwargs": {"content": "found", "tool_call_id": "c"}},
    ],
    "gemini": [
        {
            "role": "assistant",
            "parts": [{"text": "hm", "thought": True}, {"function_call": {"name": "find", "args": "q"}}],
        },
        {"role": "user", "parts": [{"function_response": {"name": "find", "response": "found"}}]},
    ],
    "autogen 0.2": [
        {"role": "assistant", "content": None, "tool_calls": [call("c", "find", "q")]},
        {"role": "tool", "content": "joined", "tool_responses": [{"tool_call_id": "c", "content": "found"}]},
    ],
}
