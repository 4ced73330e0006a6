"""The Vercel AI SDK: its `ai.*` spans, and what its GenAI spans leave unsaid."""

from driftline.formats.spans.facts import Facts
from driftline.formats.spans.span import RawSpan
from driftline.formats.spans.usage import UsageKeys
from driftline.formats.values import first_label, first_value, objects

_CALLS = ("ai.generateText", "ai.streamText", "ai.generateObject", "ai.streamObject")
_USAGE = UsageKeys(
    input=("inputTokens", "promptTokens"),
    output=("outputTokens", "completionTokens"),
    cache_read=("inputTokenDetails.cacheReadTokens", "cachedInputTokens"),
    cache_write=("inputTokenDetails.cacheWriteTokens",),
).under("ai.usage.")


def read(span: RawSpan, facts: Facts) -> None:
    given = span.attributes
    if "ai.operationId" in given and (operation := first_label(given, "ai.operationId")):
        _read_own_keys(span, operation, facts)
    elif span.scope != "gen_ai":
        return
    facts.cure = "set recordInputs and recordOutputs to true in the AI SDK's telemetry option"
    reasons = first_value(given, "ai.response.finishReason", "gen_ai.response.finish_reasons")
    if facts.kind == "agent" and reasons in ("tool-calls", ["tool-calls"]):
        # A tool that the client runs, or one that `stopWhen` waits for, ends the loop on its first call.
        parts = [part for message in objects(facts.output) for part in objects(message.get("parts"))]
        names = [first_label(part, "name", "toolName") for part in parts if part.get("type") == "tool_call"]
        facts.at_limit |= len(names) > 2 and names[-1] in names[:-1]


def _read_own_keys(span: RawSpan, operation: str, facts: Facts) -> None:
    given = span.attributes
    if operation == "ai.toolCall":
        facts.kind = "tool"
    elif operation.startswith(_CALLS):
        facts.kind = "agent" if operation in _CALLS else "model"
    else:
        facts.kind = "other"
    facts.tokens = _USAGE.read(given) or facts.tokens
    text = first_value(given, "ai.response.text", "ai.response.object")
    parts = [] if text is None else [{"type": "text", "content": text}]
    parts += [call | {"type": "tool_call"} for call in objects(given.get("ai.response.toolCalls"))]
    facts.fill(
        agent=first_label(given, "ai.telemetry.functionId"),
        conversation=first_label(given, "ai.telemetry.metadata.sessionId"),
        model=first_label(given, "ai.response.model", "ai.model.id"),
        prompt=given.get("ai.prompt.messages"),
        output=[{"role": "assistant", "parts": parts}] if parts else None,
        tool=first_label(given, "ai.toolCall.name"),
        call_id=first_label(given, "ai.toolCall.id"),
        arguments=first_value(given, "ai.toolCall.args", "ai.toolCall.input"),
        result=first_value(given, "ai.toolCall.result", "ai.toolCall.output"),
    )
