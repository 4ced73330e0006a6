"""What a model or a tool was given and what it answered, or why that is unknown."""

from typing import Any, Literal

import msgspec

from driftline.events.turn import REDACTED
from driftline.formats.messages import KNOWN_PARTS, Message, read_content
from driftline.formats.spans.facts import Facts, is_cut_json
from driftline.formats.spans.span import RawSpan
from driftline.formats.tool_errors import reads_as_error
from driftline.formats.values import as_object, as_text, first_label, objects, structured

Blindness = Literal["missing", "redacted", "dropped", "cut"]


class ToolUse(msgspec.Struct, gc=False):
    id: str | None
    name: Any
    arguments: Any = None
    result: Any = None
    error: Any = None


class Answer(msgspec.Struct, gc=False):
    text: str | None = None
    calls: list[ToolUse] = msgspec.field(default_factory=list)
    blind: Blindness | None = None
    """Why the text is not the whole of what the model wrote."""


def read_answer(span: RawSpan, facts: Facts) -> Answer:
    # Each further message is another candidate for the same answer, but some put reasoning or calls apart.
    messages = [_read(raw) for raw in objects(facts.output)[:16]]
    text = next((message.text for message in messages if message.text), None)
    asked = next((message.calls for message in messages if message.calls), [])
    calls = [ToolUse(call.id, call.name, structured(call.arguments)) for call in asked if call.name]
    if text is None and any(message.text == "" for message in messages):
        text = ""
    if text is None and not calls and facts.text is not None:
        text = as_text(facts.text)
    # Frameworks get structured output by offering its schema as a tool, which nothing then runs.
    lone = calls[0].arguments if not text and len(calls) == 1 else None
    if isinstance(lone, dict) and isinstance(lone.get("confidence"), int | float | str):
        return Answer(as_text(lone))
    if text == REDACTED:
        return Answer(None, calls, "redacted")
    if text and len(text) == facts.cut_at:
        return Answer(text, calls, "cut")
    if calls or text or (text == "" and not span.dropped_attributes):
        return Answer(text, calls)
    if span.dropped_attributes:
        return Answer(blind="dropped")
    if facts.output == REDACTED:
        return Answer(blind="redacted")
    return Answer(blind="cut" if is_cut_json(facts.output) else "missing")


def latest_messages(prompt: list[dict[str, Any]]) -> list[Message]:
    """What was added since the model last spoke. A long history is left unread."""
    latest = []
    for message in map(_read, reversed(prompt)):
        if message.speaker in ("assistant", "model"):
            break
        latest.append(message)
    return latest[::-1]


def read_task(prompt: list[dict[str, Any]]) -> str | None:
    opening = map(_read, prompt[:4])
    return next((each.text for each in opening if each.speaker in ("user", "human") and each.text), None)


def results_in(messages: list[Message]) -> list[ToolUse]:
    results = [each for message in messages for each in message.results]
    return [
        ToolUse(each.call_id, each.name, None, each.content, _failed(each.failed, each.content))
        for each in results
        if each.content not in (None, REDACTED)
    ]


def read_execution(span: RawSpan, facts: Facts) -> tuple[ToolUse, Blindness | None]:
    """The call, and why its result is unknown."""
    call = ToolUse(facts.call_id, facts.tool, structured(facts.arguments), facts.result, facts.failed)
    if span.error is not None or "error.type" in span.attributes:
        call.error = span.error or first_label(span.attributes, "error.type") or True
    if call.arguments == REDACTED:
        call.arguments = None
    if call.result not in (None, REDACTED) or call.error:
        return call, None
    return call, "redacted" if call.result else "dropped" if span.dropped_attributes else "missing"


def _failed(marked: bool | None, result: Any) -> bool:
    return reads_as_error(result) if marked is None else marked


def _read(raw: dict[str, Any]) -> Message:
    raw = as_object(raw.get("message")) or raw
    # Traceloop writes a list of parts as JSON text. A model's own JSON list must stay as it was written.
    if isinstance(text := raw.get("content"), str) and text.startswith('[{"'):
        parts = objects(text)
        if parts and all(part.get("type") in KNOWN_PARTS for part in parts):
            raw = raw | {"content": parts}
    return read_content(raw, "")
