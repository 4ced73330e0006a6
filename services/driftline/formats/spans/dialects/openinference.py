"""OpenInference's conventions."""

from typing import Any

from driftline.events.turn import REDACTED
from driftline.formats.spans.facts import (
    Facts,
    Kind,
    flat_messages,
    holds_hidden,
    is_cut_json,
    is_hidden,
    usage,
)
from driftline.formats.spans.span import RawSpan
from driftline.formats.values import as_object, first_label, objects

ENVELOPE_KEYS = {"choices", "generations", "messages", "usage", "candidates"}

_NAMESPACES = ("openinference", "llm", "input", "output", "agent", "graph", "tool", "tool_call")
_KINDS: dict[str, Kind] = {"llm": "model", "tool": "tool", "agent": "agent"}
_USAGE = {
    "input": ("prompt",),
    "output": ("completion",),
    "total": ("total",),
    "cache_read": ("prompt_details.cache_read",),
    "cache_write": ("prompt_details.cache_write",),
}
_CURE = "unset the OPENINFERENCE_HIDE_OUTPUTS family of variables, and redact by driftline's policy instead"


def read(span: RawSpan, facts: Facts) -> None:
    if facts.namespaces.isdisjoint(_NAMESPACES):
        return
    given = span.attributes
    if facts.kind in (None, "other") and (kind := first_label(given, "openinference.span.kind")):
        facts.kind = _KINDS.get(kind.lower(), "other")
    facts.fill(agent=first_label(given, "agent.name", "graph.node.name", "graph.node.id"))
    if facts.kind == "other":
        return
    facts.fill(
        model=first_label(given, "llm.model_name"),
        tokens=usage(given, "llm.token_count.", **_USAGE),
        cost_usd=given.get("llm.cost.total"),
        prompt=flat_messages(given, "llm.input_messages."),
        output=flat_messages(given, "llm.output_messages."),
        tool=first_label(given, "tool.name"),
        call_id=first_label(given, "tool_call.id", "tool.id"),
        arguments=given.get("input.value"),
        result=(value := given.get("output.value")),
    )
    if value == REDACTED or holds_hidden(facts.output):
        facts.cure = _CURE
    if facts.kind == "tool":
        return
    # The SDK cuts long values without a mark. A JSON attribute that breaks off betrays the length.
    for side in ("input", "output"):
        if given.get(f"{side}.mime_type") == "application/json" and is_cut_json(given.get(f"{side}.value")):
            facts.cut_at = len(given[f"{side}.value"])
    if is_hidden(value) or (isinstance(value, str) and len(value) == facts.cut_at):
        facts.fill(output=value)
    elif (response := as_object(value)).keys() & ENVELOPE_KEYS or response.get("role") == "assistant":
        _read_response(response, facts)
    else:
        facts.fill(text=value)


def _read_response(response: dict[str, Any], facts: Facts) -> None:
    """The provider's own reply, which also stands in for what the limit on attributes took."""
    counts = {"input": ("prompt_tokens", "input_tokens"), "output": ("completion_tokens", "output_tokens")}
    facts.fill(
        response_id=first_label(response, "id"), tokens=usage(as_object(response.get("usage")), "", **counts)
    )
    if choices := objects(response.get("choices")):
        facts.fill(output=[each if "message" in each else {"content": each.get("text")} for each in choices])
    elif response.get("role") == "assistant":
        facts.fill(output=[response])
    elif (items := objects(response.get("output"))) and not holds_hidden(facts.output):
        # The items of OpenAI's Responses are one answer, which the attributes split into several messages.
        parts = [objects(item.get("content")) if item.get("type") == "message" else [item] for item in items]
        facts.output = [{"role": "assistant", "content": [part for each in parts for part in each]}]
