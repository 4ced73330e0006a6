"""OpenTelemetry's GenAI conventions, current and earlier, and the `driftline.*` names that outrank them."""

from typing import Any

from driftline.formats.spans.facts import Facts, Kind
from driftline.formats.spans.history import History, flat_history, flat_messages
from driftline.formats.spans.layout import Layout, layout_of
from driftline.formats.spans.span import DETAIL_EVENTS, MESSAGE_EVENTS, Attributes, RawSpan
from driftline.formats.spans.tags import tags_in
from driftline.formats.spans.usage import UsageKeys
from driftline.formats.values import as_object, first_label, first_value, objects, structured

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("chat", "generate_content", "text_completion"), "model"),
    "execute_tool": "tool",
    "invoke_agent": "agent",
    "invoke_workflow": "workflow",
}
_USAGE = UsageKeys(
    input=("input_tokens", "prompt_tokens"),
    output=("output_tokens", "completion_tokens"),
    total=("total_tokens",),
    cache_read=("cache_read.input_tokens", "cache_read_input_tokens", "details.cache_read_tokens"),
    cache_write=(
        *("cache_creation.input_tokens", "cache_write.input_tokens"),
        *("cache_creation_input_tokens", "cache_write_input_tokens", "details.cache_write_tokens"),
    ),
).under("gen_ai.usage.")
_MESSAGE_KEYS = {"role", "content", "parts", "tool_calls"}


def read(span: RawSpan, facts: Facts) -> None:
    """It is the first to read any of these facts, so it sets them outright."""
    details: Attributes = {}
    for name, body in span.events:
        if name in DETAIL_EVENTS:
            details |= body
    given = details | span.attributes if details else span.attributes
    layout = layout_of(given) if details else facts.layout
    if layout.has_tags:
        facts.tags = tags_in(given)
    facts.run_id, facts.system = span.resource.run_id, span.resource.system
    if "driftline" in layout.namespaces:
        facts.run_id = first_label(given, "driftline.run_id") or facts.run_id
        facts.system = first_label(given, "driftline.system") or facts.system
    facts.agent = first_label(given, "driftline.agent", "gen_ai.agent.name")
    facts.conversation = first_label(given, "gen_ai.conversation.id", "session.id")
    if span.logged:
        facts.kind = "model" if span.events else "other"
    elif operation := first_label(given, "gen_ai.operation.name"):
        facts.kind = _KINDS.get(operation, "other")
    if not (span.events or "gen_ai" in layout.namespaces):
        return
    if facts.kind != "tool":
        _read_step(span, given, layout, facts)
    if facts.kind != "model":
        facts.tool = first_label(given, "gen_ai.tool.name")
        facts.call_id = first_label(given, "gen_ai.tool.call.id")
        facts.arguments = given.get("gen_ai.tool.call.arguments")
        facts.result = given.get("gen_ai.tool.call.result")


def _read_step(span: RawSpan, given: Attributes, layout: Layout, facts: Facts) -> None:
    facts.model = first_label(given, "gen_ai.response.model")
    facts.response_id = first_label(given, "gen_ai.response.id")
    facts.tokens = _USAGE.read(given)
    facts.cost_usd = first_value(given, "gen_ai.usage.cost", "gen_ai.cost.total_cost")
    facts.instructions = given.get("gen_ai.system_instructions")
    facts.prompt = (
        given.get("gen_ai.input.messages")
        or flat_history(given, layout, "gen_ai.prompt")
        or given.get("gen_ai.prompt")
    )
    facts.output = given.get("gen_ai.output.messages") or flat_messages(given, layout, "gen_ai.completion")
    if (completion := given.get("gen_ai.completion")) is not None:
        completed = [each for each in objects(completion) if "role" in each]
        facts.output, facts.text = facts.output or completed or None, None if completed else completion
    if not facts.prompt:
        said = [event for event in span.events if event[0] in MESSAGE_EVENTS]
        facts.prompt = History(said, _message) if said else None
    if not facts.output:
        facts.output = [_choice(_body(body)) for name, body in span.events if name == "gen_ai.choice"] or None


def _body(event: Attributes) -> Attributes:
    return as_object(event.get("gen_ai.event.content")) or event


def _message(event: tuple[str, Attributes]) -> dict[str, Any]:
    return {"role": MESSAGE_EVENTS[event[0]], **_body(event[1])}


def _choice(body: dict[str, Any]) -> dict[str, Any]:
    message = structured(body.get("message", body))
    if isinstance(message, dict) and ("message" not in body or not message or message.keys() & _MESSAGE_KEYS):
        return {"tool_calls": body.get("tool_calls"), **message}
    return {
        "tool_calls": body.get("tool_calls"),
        "content": message if isinstance(message, list) else body["message"],
    }
