"""OpenTelemetry's GenAI conventions, current and earlier, and the `driftline.*` names that outrank them."""

from typing import Any

from driftline.formats.spans.facts import Facts, Kind, flat_messages, total
from driftline.formats.spans.span import RawSpan
from driftline.formats.values import as_object, first_count, first_label, first_value, objects, structured

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("chat", "generate_content", "text_completion"), "model"),
    "execute_tool": "tool",
    "invoke_agent": "agent",
    "invoke_workflow": "workflow",
}
_DETAILS = ("gen_ai.client.inference.operation.details", "gen_ai.content.completion", "gen_ai.content.prompt")
_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


def read(span: RawSpan, facts: Facts) -> None:
    given, prompt, choices = span.attributes, [], []
    for name, body in span.events:
        if name in _DETAILS:
            given = body | given
        elif name in _ROLES:
            prompt.append({"role": _ROLES[name], **(as_object(body.get("gen_ai.event.content")) or body)})
        elif name == "gen_ai.choice":
            choices.append(_choice(as_object(body.get("gen_ai.event.content")) or body))
    if operation := first_label(given, "gen_ai.operation.name"):
        facts.kind = _KINDS.get(operation, "other")
    completion = given.get("gen_ai.completion")
    completed = [each for each in objects(completion) if "role" in each]
    facts.fill(
        run_id=first_label(given, "driftline.run_id") or first_label(span.resource, "driftline.run_id"),
        system=first_label(given, "driftline.system") or first_label(span.resource, "driftline.system"),
        agent=first_label(given, "driftline.agent", "gen_ai.agent.name"),
        conversation=first_label(given, "gen_ai.conversation.id", "session.id"),
        model=first_label(given, "gen_ai.response.model"),
        tokens=total(
            first_count(given, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
            first_count(given, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
            first_count(given, "gen_ai.usage.total_tokens", "llm.usage.total_tokens"),
        ),
        prompt=given.get("gen_ai.input.messages") or flat_messages(given, "gen_ai.prompt."),
        output=given.get("gen_ai.output.messages") or flat_messages(given, "gen_ai.completion."),
        text=None if completed else completion,
        tool=first_label(given, "gen_ai.tool.name"),
        call_id=first_label(given, "gen_ai.tool.call.id"),
        arguments=first_value(given, "gen_ai.tool.call.arguments", "tool_arguments"),
        result=first_value(given, "gen_ai.tool.call.result", "tool_response"),
    )
    facts.fill(prompt=given.get("gen_ai.prompt") or prompt or None, output=completed or choices or None)


def _choice(body: dict[str, Any]) -> dict[str, Any]:
    message = structured(body.get("message", body))
    parts = message if isinstance(message, dict) else {"content": message}
    return {"tool_calls": body.get("tool_calls"), **parts}
