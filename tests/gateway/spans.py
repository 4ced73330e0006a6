"""Builds OTLP documents, and folds them as a processor would. Times are seconds from an arbitrary start."""

import base64
import copy
import json

import msgspec
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from driftline.events.controls import FOR_EVER, Release
from driftline.events.parsing import parse_turn, validate_turn
from driftline.events.policy import Policy
from driftline.formats.spans.mapping import Mapper
from driftline.gateway.intake import prepare
from driftline.observer.state import RunState
from driftline.observer.summary import summarize
from tests.support.runs import fold

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
UNSENT = 0xFFFF
_START_NS = 1_800_000_000 * 10**9


def any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": key_values(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(item) for item in value]}}
    if type(value) is int:
        return {"intValue": str(value)}
    return {{str: "stringValue", bool: "boolValue", float: "doubleValue"}[type(value)]: value}


def key_values(attributes):
    return [{"key": key, "value": any_value(value)} for key, value in attributes.items() if value is not None]


def span(number, attributes=None, *, parent=UNSENT, start=None, end=None, trace=TRACE, name="span", **fields):
    end = number if end is None else end
    return {
        "traceId": trace,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": str(_START_NS + round((end - 0.5 if start is None else start) * 10**9)),
        "endTimeUnixNano": str(_START_NS + round(end * 10**9)),
        "attributes": key_values(attributes or {}),
        **fields,
    }


def answer(text=None, calls=()):
    parts = [] if text is None else [{"type": "text", "content": text}]
    parts += [{"type": "tool_call", "id": id, "name": name, "arguments": given} for id, name, given in calls]
    return json.dumps([{"role": "assistant", "parts": parts}]) if parts else None


def chat(number, text=None, calls=(), *, agent=None, tokens=None, results=None, extra=None, **place):
    given = [
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": id, "response": result}]}
        for id, result in (results or {}).items()
    ]
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.agent.name": agent,
        "gen_ai.usage.output_tokens": tokens,
        "gen_ai.input.messages": json.dumps(given) if given else None,
        "gen_ai.output.messages": answer(text, calls),
    }
    return span(number, attributes | (extra or {}), **place)


def tool(number, name, result=None, *, arguments=None, call=None, agent=None, **place):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.agent.name": agent,
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.id": call,
        "gen_ai.tool.call.arguments": None if arguments is None else json.dumps(arguments),
        "gen_ai.tool.call.result": result,
    }
    return span(number, attributes, **place)


def invocation(number, agent, text=None, *, tokens=None, **place):
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": agent,
        "gen_ai.usage.output_tokens": tokens,
        "gen_ai.output.messages": answer(text),
    }
    return span(number, attributes, **place)


def log(number, name, body=None, *, at, attributes=None, trace=TRACE):
    """A log record that belongs to the span of that number."""
    return {
        "traceId": trace,
        "spanId": f"{number:016x}",
        "eventName": name,
        "observedTimeUnixNano": str(_START_NS + round(at * 10**9)),
        "body": any_value(body or {}),
        "attributes": key_values(attributes or {}),
    }


def logged_loop(trace=TRACE):
    """Five equal calls, as spans without content and the log records that have it."""
    spans, records, history = [], [], [("user", {"content": "Find the key."})]
    for n in range(1, 7):
        call = {"id": f"c{n}", "function": {"name": "search", "arguments": '{"for": "key"}'}}
        message = {"tool_calls": [call]} if n < 6 else {"content": "Write to ada@example.com."}
        spans.append(chat(n, tokens=10, parent=9, trace=trace))
        for index, (role, body) in enumerate(history):
            records.append(log(n, f"gen_ai.{role}.message", body, at=n - 0.4 + index / 100, trace=trace))
        records.append(log(n, "gen_ai.choice", {"message": message}, at=n - 0.01, trace=trace))
        history += [("assistant", message), ("tool", {"id": f"c{n}", "content": "No results."})]
    return [*spans, span(9, parent=None, start=0.1, trace=trace)], records


def document(*items, service="shop", scope="", resource=None):
    """Of spans, or of log records."""
    resource = {"attributes": key_values({"service.name": service, **(resource or {})})}
    logs = bool(items) and "observedTimeUnixNano" in items[0]
    outer, inner, key = (
        ("resourceLogs", "scopeLogs", "logRecords") if logs else ("resourceSpans", "scopeSpans", "spans")
    )
    return {outer: [{"resource": resource, inner: [{"scope": {"name": scope}, key: list(items)}]}]}


def turns_from_json(otlp, run_from="trace", on_problem=lambda _: None, on_advice=lambda _: None):
    return Mapper(run_from).map_json(otlp, on_problem, on_advice)


def as_protobuf(otlp):
    otlp = copy.deepcopy(otlp)
    if logs := otlp.get("resourceLogs"):
        items, request = logs[0]["scopeLogs"][0]["logRecords"], ExportLogsServiceRequest()
    else:
        items, request = otlp["resourceSpans"][0]["scopeSpans"][0]["spans"], ExportTraceServiceRequest()
    for each in items:
        for key in each.keys() & {"traceId", "spanId", "parentSpanId"}:
            each[key] = base64.b64encode(bytes.fromhex(each[key])).decode()
    return ParseDict(otlp, request).SerializeToString()


def confidence(value):
    return json.dumps({"claim": "the build is green", "confidence": value})


class Run:
    """One run. Its state is saved and restored after every event, as a restart would."""

    def __init__(self, policy=None):
        self.policy = Policy(policy)
        self.state = None
        self.steps = []

    def send(self, *spans, **options):
        """One request."""
        for event in turns_from_json(document(*spans, **options)):
            self._fold(parse_turn(prepare(validate_turn(event), self.policy).value))
        return self

    def wait(self, windows=1):
        for passed in range(1, windows + 1):
            self.release(self.state.order.arrivals, passed)
        return self

    def release(self, arrivals, windows=1):
        self._fold(Release(run_id=self.state.run_id, arrivals=arrivals, windows=windows))

    def finish(self):
        while self.state.order.waiting:
            self.release(self.state.order.arrivals, FOR_EVER)
        return self.summary

    @property
    def summary(self):
        return summarize(self.state, self.policy)

    @property
    def turns(self):
        return [step.turn for step in self.steps]

    def _fold(self, event):
        state, outputs = fold(self.state, event, self.policy)
        self.state = msgspec.msgpack.decode(msgspec.msgpack.encode(state), type=RunState)
        self.steps += outputs.steps
