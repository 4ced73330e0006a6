"""Langfuse's traces, as its page or its API gives them, and its observations on their own."""

import re
from collections.abc import Iterator

from pydantic.alias_generators import to_snake

from driftline.formats.logs.base import Json
from driftline.formats.logs.traces import Trace, TraceLog, TraceStep
from driftline.formats.logs.usage import read_usage
from driftline.formats.values import as_object, first_label, first_value, objects, structured

_TOOL_NAME = re.compile(r"(?:execute_tool|running tool:) (.+)")
_AGENT_NAME = re.compile(r"(?:invoke_agent|agent_run) \[?([^\]]+)\]?")
_MAX_DEPTH = 100
_TRACE = ""
"""The key of the trace's own record."""


class Langfuse(TraceLog):
    name = "Langfuse"

    @staticmethod
    def matches(record: Json) -> bool:
        if isinstance(found := _observations(record), list):
            return any(map(_is_observation, objects(found[:1]))) or "htmlPath" in record or "trace" in record
        return _is_observation(record) and ("traceId" in record or "trace_id" in record)

    def read(self, record: Json) -> None:
        alone = _observations(record) is None
        observations = [_snake(each) for each in objects(record if alone else _observations(record))]
        trace = {} if alone else _snake(as_object(record.get("trace")) or record)
        trace_id = (
            first_label(trace, "id") or first_label((observations or [{}])[0], "trace_id") or self.file.stem
        )
        for number, observation in enumerate(observations):
            self.gather(trace_id, first_label(observation, "id") or str(number), observation)
        if not alone:
            self.gather(trace_id, _TRACE, trace)
            self.end_trace(trace_id)

    def trace(self, records: dict[str, Json]) -> Trace:
        trace = records.pop(_TRACE, {})
        order = sorted(
            records, key=lambda key: (str(records[key].get("start_time")), str(records[key].get("end_time")))
        )
        steps = {key: _step(key, records[key]) for key in order}
        names = {key: _agent_name(record) for key, record in records.items()}
        repeats = set()
        for key, step in steps.items():
            above = [steps[each] for each in _ancestors(key, records)]
            step.agent = next(filter(None, (names[each.id] for each in above)), step.agent)
            for outer in above if step.kind != "other" else ():
                if step.kind == outer.kind == "model":
                    # An agent's span, or a second instrumentor's, repeats the steps beneath it.
                    repeats.add(outer.id if any(step.usage[:2]) or not any(outer.usage[:2]) else key)
                elif step.kind == outer.kind and step.name == outer.name:
                    repeats.add(key)
                if outer.kind == "tool" or names[outer.id]:
                    break
        tops = [step for key, step in steps.items() if not records[key].get("parent_observation_id")]
        root = TraceStep(
            "other", _TRACE, None, trace.get("timestamp"), _value(trace, "input"), _value(trace, "output")
        )
        root.error, root.ended = (tops[-1].error, tops[-1].ended) if tops else (None, False)
        tags = {
            "release": trace.get("release"),
            "environment": trace.get("environment"),
            "user": trace.get("user_id"),
        }
        return Trace([step for key, step in steps.items() if key not in repeats], root, tags)


def _observations(record: Json) -> object:
    trace = record.get("trace")
    return record.get("observations", trace.get("observations") if isinstance(trace, dict) else None)


def _is_observation(record: Json) -> bool:
    return ("startTime" in record or "start_time" in record) and str(record.get("type")).isupper()


def _snake(record: Json) -> Json:
    return {
        to_snake(key): value for key, value in record.items() if value is not None and key != "observations"
    }


def _value(record: Json, key: str) -> object:
    """It may be JSON as text, even twice over."""
    value = record.get(key)
    if (
        isinstance(value, str)
        and value.startswith('"')
        and isinstance(text := structured(f"[{value}]"), list)
    ):
        value = text[0]
    return structured(value)


def _ancestors(key: str, records: dict[str, Json]) -> Iterator[str]:
    for _ in range(_MAX_DEPTH):
        if (key := str(records[key].get("parent_observation_id"))) not in records:
            return
        yield key


def _attributes(record: Json) -> Json:
    metadata = as_object(record.get("metadata"))
    return metadata | as_object(metadata.get("attributes"))


def _agent_name(record: Json) -> str | None:
    name = first_label(record, "name") or ""
    if named := _AGENT_NAME.fullmatch(name):
        return named[1]
    return first_label(_attributes(record), "agent_name") or (name if record.get("type") == "AGENT" else None)


def _step(key: str, record: Json) -> TraceStep:
    attributes, name = _attributes(record), first_label(record, "name") or ""
    step = TraceStep(
        "other", key, name, record.get("start_time"), _value(record, "input"), _value(record, "output")
    )
    step.ended = "end_time" in record or record.get("type") == "EVENT"
    if record.get("level") == "ERROR":
        step.error = record.get("status_message") or "ERROR"
    named = _TOOL_NAME.fullmatch(name)
    tool = first_label(attributes, "gen_ai.tool.name", "tool.name", "ai.toolCall.name") or (
        named and named[1]
    )
    # Google ADK adds one span for all the calls of a step.
    if "(merged" in name:
        return step
    if tool or record.get("type") == "TOOL" or "tool_call_id" in as_object(step.output):
        step.kind, step.name = "tool", tool or name
        step.call_id = first_label(attributes, "gen_ai.tool.call.id", "ai.toolCall.id")
        step.input = step.input or first_value(attributes, "gen_ai.tool.call.arguments", "tool_arguments")
        if step.output is None:
            step.output = first_value(attributes, "gen_ai.tool.call.result", "tool_response")
    elif record.get("type") == "GENERATION":
        step.kind, step.model = "model", first_label(record, "model", "provided_model_name")
        step.agent = first_label(attributes, "langgraph_node")
        cost = as_object(record.get("cost_details")).get("total") or first_value(
            record, "total_cost", "calculated_total_cost"
        )
        step.usage = read_usage(record.get("usage_details") or record.get("usage"), cost)
    return step
