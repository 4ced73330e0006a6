"""OpenInference's conventions."""

from typing import Any

from driftline.formats.spans.facts import Facts, Kind, flat_messages, is_cut_json, total
from driftline.formats.spans.span import RawSpan
from driftline.formats.values import as_object, first_count, first_label, objects

_KINDS: dict[str, Kind] = {"llm": "model", "tool": "tool", "agent": "agent"}
ENVELOPE_KEYS = {"choices", "generations", "messages", "usage", "candidates"}


def read(span: RawSpan, facts: Facts) -> None:
    given = span.attributes
    if facts.kind in (None, "other") and (kind := first_label(given, "openinference.span.kind")):
        facts.kind = _KINDS.get(kind.lower(), "other")
    facts.fill(
        agent=first_label(given, "agent.name", "graph.node.name", "graph.node.id"),
        model=first_label(given, "llm.model_name"),
        tokens=total(
            *(first_count(given, f"llm.token_count.{n}") for n in ("prompt", "completion", "total"))
        ),
        prompt=flat_messages(given, "llm.input_messages."),
        output=flat_messages(given, "llm.output_messages."),
        tool=first_label(given, "tool.name"),
        call_id=first_label(given, "tool_call.id", "tool.id"),
        arguments=given.get("input.value"),
        result=(value := given.get("output.value")),
    )
    if facts.kind in ("tool", "other"):
        return
    # The SDK cuts long values without a mark. A JSON attribute that breaks off betrays the length.
    for side in ("input", "output"):
        if given.get(f"{side}.mime_type") == "application/json" and is_cut_json(given.get(f"{side}.value")):
            facts.cut_at = len(given[f"{side}.value"])
    if isinstance(value, str) and len(value) == facts.cut_at:
        facts.fill(output=value)
    else:
        response = as_object(value)
        facts.fill(
            output=_messages_in(response) or None, text=None if response.keys() & ENVELOPE_KEYS else value
        )


def _messages_in(response: dict[str, Any]) -> list[dict[str, Any]]:
    if choices := objects(response.get("choices")):
        return [each if "message" in each else {"content": each.get("text")} for each in choices]
    if isinstance(generations := response.get("generations"), list) and generations:
        return [{"content": each["text"]} for each in objects(generations[0]) if each.get("text")]
    return [response] if response.get("role") == "assistant" else []
