"""A chat message in one shape, from the shapes that conventions and model providers give it."""

from typing import Any

import msgspec
import orjson

from driftline.formats.spans.span import Attributes, as_object, first_label, objects, structured
from driftline.formats.tool_errors import reads_as_error

_TEXT_PARTS = (None, "text", "output_text", "input_text", "refusal")
_CALL_PARTS = ("tool_call", "tool_use", "function_call", "tool-call")
_RESULT_PARTS = ("tool_call_response", "tool_result", "function_call_output", "tool-result")
_OTHER_PARTS = ("reasoning", "thinking", "redacted_thinking", "image", "image_url", "blob", "file", "uri")
_KNOWN_PARTS = (*_TEXT_PARTS[1:], *_CALL_PARTS, *_RESULT_PARTS, *_OTHER_PARTS)
_MAX_KEY_PARTS = 8


class Call(msgspec.Struct, gc=False):
    id: str | None
    name: str | None
    arguments: Any = None
    result: Any = None
    error: Any = None


class Message(msgspec.Struct, gc=False):
    role: str
    text: str | None = None
    calls: list[Call] = msgspec.field(default_factory=list)
    results: list[Call] = msgspec.field(default_factory=list)


def read_message(raw: dict[str, Any]) -> Message:
    """Takes the GenAI conventions' parts, and OpenAI's, Anthropic's and Gemini's messages."""
    raw = as_object(raw.get("message")) or raw
    message = Message((first_label(raw, "role") or "").lower())
    content = next((raw[key] for key in ("parts", "content", "contents") if raw.get(key) is not None), None)
    if message.role in ("tool", "function") and "parts" not in raw:
        message.results.append(_read_result(raw, first_label(raw, "tool_call_id", "id"), content))
        return message
    if isinstance(content, list) or _holds_parts(content):
        texts = [text for part in structured(content) if (text := _read_part(part, message)) is not None]
        message.text = "".join(texts) if texts else None
    elif content is not None:
        message.text = as_text(content)
    # Some instrumentors write each call both among the parts and beside them.
    if not message.calls:
        listed = objects(raw.get("tool_calls")) or [as_object(raw.get("function_call"))]
        message.calls = [call for each in listed if (call := _read_call(each)).name]
    return message


def as_text(value: Any) -> str:
    try:
        return value if isinstance(value, str) else orjson.dumps(value).decode()
    except orjson.JSONEncodeError:
        return ""


def _holds_parts(content: Any) -> bool:
    """Traceloop writes a list of parts as JSON text. A model's own JSON list must stay as it was written."""
    if not isinstance(content, str) or not content.startswith('[{"'):
        return False
    parts = objects(content)
    return bool(parts) and all(part.get("type") in _KNOWN_PARTS for part in parts)


def _read_part(part: Any, message: Message) -> str | None:
    """Returns the part's text, or adds it to the message's calls or results."""
    if not isinstance(part, dict):
        return part if isinstance(part, str) else None
    part = as_object(part.get("message_content")) or part
    kind = part.get("type")
    if kind in _CALL_PARTS or part.get("function_call"):
        if (call := _read_call(as_object(part.get("function_call")) or part)).name:
            message.calls.append(call)
    elif kind in _RESULT_PARTS or part.get("function_response"):
        part = as_object(part.get("function_response")) or part
        result = _first(part, "response", "result", "content", "output")
        identity = first_label(part, "tool_use_id", "call_id", "id")
        message.results.append(_read_result(part, identity, result))
    elif kind in _TEXT_PARTS and not part.get("thought"):
        text = _first(part, "content", "text", "refusal")
        return None if text is None else as_text(text)
    return None


def _read_call(raw: dict[str, Any]) -> Call:
    raw = as_object(raw.get("tool_call")) or raw
    function = as_object(raw.get("function")) or raw
    arguments = _first(function, "arguments", "args", "input")
    return Call(first_label(raw, "call_id", "id"), first_label(function, "name"), structured(arguments))


def _read_result(raw: dict[str, Any], identity: str | None, result: Any) -> Call:
    failed = raw.get("is_error")
    if not isinstance(failed, bool):
        failed = raw.get("status") == "error" or reads_as_error(result)
    return Call(identity, first_label(raw, "name"), None, result, failed or None)


def _first(holder: dict[str, Any], *keys: str) -> Any:
    return next((holder[key] for key in keys if holder.get(key) is not None), None)


def flat_messages(attributes: Attributes, prefix: str) -> list[dict[str, Any]]:
    """Rebuilds the list that was flattened into keys such as `PREFIX0.tool_calls.1.name`."""
    tree: dict[str, Any] = {}
    for key, value in attributes.items():
        if not key.startswith(prefix):
            continue
        *path, leaf = key[len(prefix) :].split(".", _MAX_KEY_PARTS)
        # gen_ai.prompt.name and gen_ai.prompt.version share the prefix of the numbered keys.
        if not path or not _is_index(path[0]):
            continue
        node: Any = tree
        for step in path:
            node = node.setdefault(step, {}) if isinstance(node, dict) else None
        if isinstance(node, dict):
            node[leaf] = value
    return objects(_with_lists(tree))


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if all(map(_is_index, node)):
        return [_with_lists(node[key]) for key in sorted(node, key=int)]
    return {key: _with_lists(value) for key, value in node.items()}


def _is_index(key: str) -> bool:
    return key.isdecimal() and len(key) < 10
