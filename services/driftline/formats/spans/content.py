"""What a model or a tool was given and what it answered, wherever a convention keeps them."""

from typing import Any, Literal

import msgspec

from driftline.events.turn import REDACTED
from driftline.formats.spans.messages import Call, Message, as_text, flat_messages, read_message
from driftline.formats.spans.span import (
    Attributes,
    RawSpan,
    as_object,
    first_label,
    objects,
    structured,
)

Blindness = Literal["missing", "redacted", "dropped", "cut"]

_DETAILS_EVENT = "gen_ai.client.inference.operation.details"
_PROMPT_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_ARGUMENT_KEYS = (
    "gen_ai.tool.call.arguments",
    "gcp.vertex.agent.tool_call_args",
    "tool_arguments",
    "input.value",
    "traceloop.entity.input",
)
_RESULT_KEYS = (
    "gen_ai.tool.call.result",
    "gcp.vertex.agent.tool_response",
    "tool_response",
    "output.value",
    "traceloop.entity.output",
)


class Answer(msgspec.Struct, gc=False):
    text: str | None = None
    calls: list[Call] = msgspec.field(default_factory=list)
    blind: Blindness | None = None
    """Why the text is not the whole of what the model wrote."""


def read_answer(span: RawSpan) -> Answer:
    attributes = _with_event_details(span)
    # Each further message is another candidate for the same answer, but some put reasoning or calls apart.
    messages = [read_message(raw) for raw in _output_messages(span, attributes)[:16]]
    text = next((message.text for message in messages if message.text), None)
    calls = next((message.calls for message in messages if message.calls), [])
    if text is None and any(message.text == "" for message in messages):
        text = ""
    if text is None and not calls:
        text = _plain_output(attributes)
    if not text and len(calls) == 1 and _is_structured_answer(calls[0]):
        return Answer(as_text(calls[0].arguments))
    if text == REDACTED:
        return Answer(None, calls, "redacted")
    if text and _cut_at(attributes, len(text)):
        return Answer(text, calls, "cut")
    if calls or text or (text == "" and not span.dropped_attributes):
        return Answer(text, calls)
    if span.dropped_attributes:
        return Answer(blind="dropped")
    keys = ("gen_ai.output.messages", "output.value")
    if any(attributes.get(key) == REDACTED for key in keys):
        return Answer(blind="redacted")
    return Answer(blind="cut" if any(_is_cut_json(attributes.get(key)) for key in keys) else "missing")


def _is_structured_answer(call: Call) -> bool:
    """Frameworks get structured output by offering its schema as a tool, which nothing then runs."""
    return isinstance(call.arguments, dict) and isinstance(
        call.arguments.get("confidence"), int | float | str
    )


def read_prompt(span: RawSpan) -> list[dict[str, Any]]:
    """The input messages, unread, because a long history is mostly skipped."""
    attributes = _with_event_details(span)
    return (
        objects(attributes.get("gen_ai.input.messages"))
        or flat_messages(attributes, "llm.input_messages.")
        or flat_messages(attributes, "gen_ai.prompt.")
        or objects(attributes.get("gen_ai.prompt"))
        or objects(as_object(attributes.get("gcp.vertex.agent.llm_request")).get("contents"))
        or [
            {"role": _PROMPT_EVENTS[name], **_event_body(body)}
            for name, body in span.events
            if name in _PROMPT_EVENTS
        ]
    )


def latest_messages(prompt: list[dict[str, Any]]) -> list[Message]:
    """What was added since the model last spoke."""
    latest = []
    for raw in reversed(prompt):
        message = read_message(raw)
        if message.role in ("assistant", "model", "ai"):
            break
        latest.append(message)
    return latest[::-1]


def read_task(prompt: list[dict[str, Any]]) -> str | None:
    opening = map(read_message, prompt[:4])
    return next((each.text for each in opening if each.role in ("user", "human") and each.text), None)


def read_execution(span: RawSpan) -> tuple[Call, Blindness | None]:
    """The call, and why its result is unknown."""
    attributes = span.attributes
    name = first_label(attributes, "gen_ai.tool.name", "tool.name", "traceloop.entity.name")
    call = Call(
        first_label(attributes, "gen_ai.tool.call.id", "tool_call.id", "tool.id"),
        name or span.name.removeprefix("execute_tool").removesuffix(".tool").strip() or "tool",
    )
    arguments, result = (
        next((attributes[key] for key in keys if attributes.get(key) is not None), None)
        for keys in (_ARGUMENT_KEYS, _RESULT_KEYS)
    )
    call.arguments = None if arguments == REDACTED else structured(arguments)
    call.result = None if result == REDACTED else result
    if wrapper := _tool_message(result):
        call.id = first_label(wrapper, "tool_call_id") or call.id
        call.result = wrapper["content"]
        call.error = wrapper.get("status") == "error" or None
    if span.error is not None or "error.type" in attributes:
        call.error = span.error or first_label(attributes, "error.type") or True
    if call.result is not None or call.error:
        return call, None
    return call, "redacted" if result == REDACTED else "dropped" if span.dropped_attributes else "missing"


def _tool_message(result: Any) -> dict[str, Any] | None:
    """LangChain's serialised ToolMessage. Its ids differ on every call, so only its content is compared."""
    if "tool_call_id" not in (result if isinstance(result, str | dict) else ""):
        return None
    wrapper = as_object(result)
    for key in ("output", "data", "kwargs"):
        wrapper = as_object(wrapper.get(key)) or wrapper
    return wrapper if "tool_call_id" in wrapper and "content" in wrapper else None


def _with_event_details(span: RawSpan) -> Attributes:
    attributes = span.attributes
    for name, body in span.events:
        if name in (_DETAILS_EVENT, "gen_ai.content.completion", "gen_ai.content.prompt"):
            attributes = {**body, **attributes}
    return attributes


def _event_body(body: Attributes) -> dict[str, Any]:
    return as_object(body.get("gen_ai.event.content")) or body


def _output_messages(span: RawSpan, attributes: Attributes) -> list[dict[str, Any]]:
    return (
        _one_or_many(attributes.get("gen_ai.output.messages"))
        or flat_messages(attributes, "llm.output_messages.")
        or flat_messages(attributes, "gen_ai.completion.")
        or [each for each in objects(attributes.get("gen_ai.completion")) if "role" in each]
        or _one_or_many(as_object(attributes.get("gcp.vertex.agent.llm_response")).get("content"))
        or [_choice(_event_body(body)) for name, body in span.events if name == "gen_ai.choice"]
        or _provider_response(as_object(attributes.get("output.value")))
    )


def _one_or_many(value: Any) -> list[dict[str, Any]]:
    value = structured(value)
    return [value] if isinstance(value, dict) else objects(value)


def _choice(body: dict[str, Any]) -> dict[str, Any]:
    message = structured(body.get("message", body))
    parts = message if isinstance(message, dict) else {"content": message}
    return {"tool_calls": body.get("tool_calls"), **parts}


def _provider_response(response: dict[str, Any]) -> list[dict[str, Any]]:
    if choices := objects(response.get("choices")):
        return [each if "message" in each else {"content": each.get("text")} for each in choices]
    if isinstance(generations := response.get("generations"), list) and generations:
        return [{"content": each["text"]} for each in objects(generations[0]) if each.get("text")]
    return [response] if response.get("role") == "assistant" else []


def _plain_output(attributes: Attributes) -> str | None:
    """An output that is the answer itself, and not the envelope of one."""
    if isinstance(completion := attributes.get("gen_ai.completion"), str):
        return None if any("role" in each for each in objects(completion)) else completion
    value = attributes.get("output.value", attributes.get("traceloop.entity.output"))
    if value is None or (attributes.get("output.mime_type") == "application/json" and _is_cut_json(value)):
        return None
    envelope = as_object(value).keys() & {"choices", "generations", "messages", "usage", "candidates"}
    return None if envelope else as_text(value)


def _is_cut_json(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(("{", "[")) and isinstance(structured(value), str)


def _cut_at(attributes: Attributes, length: int) -> bool:
    """The SDK cuts long values without a mark. A JSON attribute that breaks off at this length betrays it."""
    for side in ("input", "output"):
        value = attributes.get(f"{side}.value")
        is_json = attributes.get(f"{side}.mime_type") == "application/json"
        if is_json and isinstance(value, str) and len(value) == length and _is_cut_json(value):
            return True
    return False
