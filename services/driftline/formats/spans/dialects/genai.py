"""OpenTelemetry's GenAI conventions, current and earlier, and the `driftline.*` names that outrank them."""

from typing import Any

from driftline.formats.spans.facts import TAG_NAMESPACES, Facts, Kind, flat_messages, tags_in, usage
from driftline.formats.spans.span import DETAIL_EVENTS, MESSAGE_EVENTS, RawSpan
from driftline.formats.values import as_object, first_label, first_value, objects, structured

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("chat", "generate_content", "text_completion"), "model"),
    "execute_tool": "tool",
    "invoke_agent": "agent",
    "invoke_workflow": "workflow",
}
_USAGE = {
    "input": ("input_tokens", "prompt_tokens"),
    "output": ("output_tokens", "completion_tokens"),
    "total": ("total_tokens",),
    "cache_read": ("cache_read.input_tokens", "cache_read_input_tokens", "details.cache_read_tokens"),
    "cache_write": (
        *("cache_creation.input_tokens", "cache_write.input_tokens"),
        *("cache_creation_input_tokens", "cache_write_input_tokens", "details.cache_write_tokens"),
    ),
}
_MESSAGE_KEYS = {"role", "content", "parts", "tool_calls"}


def read(span: RawSpan, facts: Facts) -> None:
    details: dict[str, Any] = {}
    prompt, choices = [], []
    for name, body in span.events:
        if name in DETAIL_EVENTS:
            details |= body
        elif name in MESSAGE_EVENTS:
            prompt.append(
                {"role": MESSAGE_EVENTS[name], **(as_object(body.get("gen_ai.event.content")) or body)}
            )
        elif name == "gen_ai.choice":
            choices.append(_choice(as_object(body.get("gen_ai.event.content")) or body))
    given = details | span.attributes if details else span.attributes
    if span.logged:
        facts.kind = "model" if span.events else "other"
    elif operation := first_label(given, "gen_ai.operation.name"):
        facts.kind = _KINDS.get(operation, "other")
    if details or not facts.namespaces.isdisjoint(TAG_NAMESPACES):
        facts.tags = tags_in(given)
    facts.fill(
        run_id=first_label(given, "driftline.run_id") or first_label(span.resource, "driftline.run_id"),
        system=first_label(given, "driftline.system") or first_label(span.resource, "driftline.system"),
        agent=first_label(given, "driftline.agent", "gen_ai.agent.name"),
        conversation=first_label(given, "gen_ai.conversation.id", "session.id"),
    )
    if not (span.events or "gen_ai" in facts.namespaces):
        return
    completion = given.get("gen_ai.completion")
    completed = [each for each in objects(completion) if "role" in each]
    facts.fill(
        model=first_label(given, "gen_ai.response.model"),
        response_id=first_label(given, "gen_ai.response.id"),
        tokens=usage(given, "gen_ai.usage.", **_USAGE),
        cost_usd=first_value(given, "gen_ai.usage.cost", "gen_ai.cost.total_cost"),
        instructions=given.get("gen_ai.system_instructions"),
        prompt=given.get("gen_ai.input.messages") or flat_messages(given, "gen_ai.prompt."),
        output=given.get("gen_ai.output.messages") or flat_messages(given, "gen_ai.completion."),
        text=None if completed else completion,
        tool=first_label(given, "gen_ai.tool.name"),
        call_id=first_label(given, "gen_ai.tool.call.id"),
        arguments=given.get("gen_ai.tool.call.arguments"),
        result=given.get("gen_ai.tool.call.result"),
    )
    facts.fill(prompt=given.get("gen_ai.prompt") or prompt or None, output=completed or choices or None)


def _choice(body: dict[str, Any]) -> dict[str, Any]:
    message = structured(body.get("message", body))
    if isinstance(message, dict) and ("message" not in body or not message or message.keys() & _MESSAGE_KEYS):
        return {"tool_calls": body.get("tool_calls"), **message}
    return {
        "tool_calls": body.get("tool_calls"),
        "content": message if isinstance(message, list) else body["message"],
    }
