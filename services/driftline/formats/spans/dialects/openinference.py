"""OpenInference's conventions."""

from typing import Any

from driftline.events.turn import REDACTED
from driftline.formats.spans.facts import Facts, Kind, holds_hidden, is_hidden
from driftline.formats.spans.history import flat_history, flat_messages
from driftline.formats.spans.span import Attributes, RawSpan
from driftline.formats.spans.usage import UsageKeys
from driftline.formats.values import as_object, first_label, objects

ENVELOPE_KEYS = {"choices", "generations", "messages", "usage", "candidates"}

_NAMESPACES = ("openinference", "llm", "input", "output", "agent", "graph", "tool", "tool_call")
_KINDS: dict[str, Kind] = {"llm": "model", "tool": "tool", "agent": "agent"}
_USAGE = UsageKeys(
    ("prompt",), ("completion",), ("total",), ("prompt_details.cache_read",), ("prompt_details.cache_write",)
).under("llm.token_count.")
_REPLY_USAGE = UsageKeys(("prompt_tokens", "input_tokens"), ("completion_tokens", "output_tokens"))
_TYPED_VALUES = {"input.mime_type": "input.value", "output.mime_type": "output.value"}
_CURE = "unset the OPENINFERENCE_HIDE_OUTPUTS family of variables, and redact by driftline's policy instead"


def read(span: RawSpan, facts: Facts) -> None:
    if facts.layout.namespaces.isdisjoint(_NAMESPACES):
        return
    given = span.attributes
    if facts.kind in (None, "other") and (kind := first_label(given, "openinference.span.kind")):
        facts.kind = _KINDS.get(kind.lower(), "other")
    facts.agent = facts.agent or first_label(given, "agent.name", "graph.node.name", "graph.node.id")
    if facts.kind == "other":
        return
    if (value := given.get("output.value")) == REDACTED:
        facts.cure = _CURE
    if facts.kind not in ("model", "agent"):
        facts.fill(
            tool=first_label(given, "tool.name"),
            call_id=first_label(given, "tool_call.id", "tool.id"),
            arguments=given.get("input.value"),
            result=value,
        )
    if facts.kind != "tool":
        _read_step(given, value, facts)


def _read_step(given: Attributes, value: Any, facts: Facts) -> None:
    facts.fill(
        model=first_label(given, "llm.model_name"),
        tokens=_USAGE.read(given),
        cost_usd=given.get("llm.cost.total"),
        prompt=flat_history(given, facts.layout, "llm.input_messages"),
        output=flat_messages(given, facts.layout, "llm.output_messages"),
    )
    if holds_hidden(facts.output):
        facts.cure = _CURE
    for type_key, key in _TYPED_VALUES.items():
        if given.get(type_key) == "application/json" and isinstance(given.get(key), str):
            facts.json_values += (given[key],)
    response = as_object(value)
    if is_hidden(value) or (not response and isinstance(value, str) and facts.is_cut(value)):
        facts.fill(output=value)
    elif response.keys() & ENVELOPE_KEYS or response.get("role") == "assistant":
        facts.reply = response
        _read_response(response, facts)
    else:
        facts.fill(text=value)


def _read_response(response: dict[str, Any], facts: Facts) -> None:
    """The provider's own reply, which also stands in for what the limit on attributes took."""
    facts.response_id = facts.response_id or first_label(response, "id")
    if facts.tokens is None:
        facts.tokens = _REPLY_USAGE.read(as_object(response.get("usage")))
    if choices := objects(response.get("choices")):
        facts.fill(output=[each if "message" in each else {"content": each.get("text")} for each in choices])
    elif response.get("role") == "assistant":
        facts.fill(output=[response])
    elif (items := objects(response.get("output"))) and not holds_hidden(facts.output):
        # The items of OpenAI's Responses are one answer, which the attributes split into several messages.
        parts = [objects(item.get("content")) if item.get("type") == "message" else [item] for item in items]
        facts.output = [{"role": "assistant", "content": [part for each in parts for part in each]}]
