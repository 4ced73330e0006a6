"""One chat message, in whichever shape a provider, a framework or a convention gives it."""

import re
from hashlib import sha256
from typing import Any

import msgspec
import orjson

from driftline.formats.problems import UnreadableError
from driftline.formats.values import as_object, as_text, first_label, first_value, objects

_TEXT_PARTS = (None, "text", "input_text", "output_text", "refusal")
_CALL_PARTS = ("tool_call", "tool_use", "function_call", "tool-call")
_RESULT_PARTS = ("tool_call_response", "tool_result", "function_call_output", "tool-result")
_IMAGE_PARTS = ("image", "image_url", "input_image", "blob")
_OTHER_PARTS = ("reasoning", "thinking", "redacted_thinking", "file", "uri")
KNOWN_PARTS = (*_TEXT_PARTS[1:], *_CALL_PARTS, *_RESULT_PARTS, *_IMAGE_PARTS, *_OTHER_PARTS)
# Gemini and Bedrock name a part by its one key.
_CALL_KEYS = ("function_call", "functionCall", "toolUse")
_RESULT_KEYS = ("function_response", "functionResponse", "toolResult")
_NAMING_KEYS = frozenset((*_CALL_KEYS, *_RESULT_KEYS))
# Tools that the provider runs. OpenAI gives such a call and its result as one item.
_SERVER_CALLS = ("server_tool_call", "server_tool_use", "mcp_tool_use")
_SERVER_ITEMS = ("web_search_call", "file_search_call", "code_interpreter_call", "mcp_call")
_VERCEL_OUTPUTS = ("text", "json", "content", "error-text", "error-json")

_USUAL_ROLES = ("system", "user", "assistant", "tool")
_ROLES = {"developer": "system", "function": "tool", "ipython": "tool", "ai": "assistant", "gpt": "assistant"}
_LANGCHAIN_TYPES = ("human", "ai", "tool", "system")
_ITEM_TYPES = ("function_call", "function_call_output", "reasoning")
_RESULT_TYPES = ("ToolCallExecutionEvent", "FunctionExecutionResultMessage")
_CALL_TYPES = ("ToolCallRequestEvent", "AssistantMessage")
# Magentic-One's logs qualify the speaker: "Orchestrator (thought)", "Orchestrator (-> WebSurfer)".
_QUALIFIER = re.compile(r" \([^()]*\)$")


class Call(msgspec.Struct):
    id: Any
    name: Any
    arguments: Any
    served: bool = False
    """The model's provider ran it."""


class Result(msgspec.Struct):
    call_id: Any
    name: Any
    content: Any
    failed: bool | None = None


class Message(msgspec.Struct):
    speaker: str
    text: str | None = None
    calls: list[Call] = msgspec.field(default_factory=list)
    results: list[Result] = msgspec.field(default_factory=list)
    extras: dict[str, Any] = msgspec.field(default_factory=dict)
    """Fields of a turn, such as tokens."""
    repeats_results: bool = False
    """AutoGen restates tool results as a message, whether or not the log kept the events."""


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    kind = value.get("type")
    if "role" in value:
        return any(key in value for key in ("content", "tool_calls", "function_call", "parts"))
    if "content" in value:
        return "source" in value or "name" in value or kind in (*_LANGCHAIN_TYPES, *_RESULT_TYPES)
    if kind in _LANGCHAIN_TYPES:
        return isinstance(value.get("data"), dict) and "content" in value["data"]
    return kind in _ITEM_TYPES or ("from" in value and "value" in value)


def read_message(raw: Any) -> Message | None:
    """A message of a transcript. None for what no agent said or did, such as a system prompt."""
    if not isinstance(raw, dict):
        raise UnreadableError("a message is a JSON object")
    kind = raw["type"] if isinstance(raw.get("type"), str) else ""
    if kind in _LANGCHAIN_TYPES and isinstance(raw.get("data"), dict):
        raw = raw["data"] | {"type": kind}
    try:
        # A transcript's run id hashes its turns, so with another joiner a file sent again would double.
        message = read_content(raw, "\n")
    except orjson.JSONEncodeError:
        raise UnreadableError("the content is nested too deeply") from None
    if message.speaker == "system" or kind == "reasoning":
        return None
    speaker = _first_text(raw, "name", "source", "agent", "sender") or _QUALIFIER.sub("", message.speaker)
    if kind in _RESULT_TYPES:
        return Message(speaker or "tool", results=list(map(_result, objects(raw.get("content")))))
    if message.speaker == "tool" or kind == "function_call":
        return message
    if not speaker:
        raise UnreadableError("a message needs a role, a name or a source")
    if kind.endswith("Event") and kind not in (*_CALL_TYPES, "CodeGenerationEvent", "CodeExecutionEvent"):
        return None
    message.speaker, message.extras = speaker, _extras(raw)
    message.text = message.text or _first_text(raw, "refusal")
    if kind in _CALL_TYPES and isinstance(raw.get("content"), list):
        message.text, message.calls = None, list(map(_call, objects(raw["content"])))
    elif kind == "CodeExecutionEvent" and isinstance(outcome := raw.get("result"), dict):
        message.text = f"exitcode: {outcome.get('exit_code')}\nCode output: {outcome.get('output')}"
    elif kind == "ToolCallSummaryMessage":
        message.repeats_results, message.results = True, list(map(_result, objects(raw.get("results"))))
    return message


def read_content(raw: dict[str, Any], joiner: str) -> Message:
    """What a message says, asks for and answers, with its role as the speaker."""
    if (kind := raw.get("type")) == "function_call":
        return Message("assistant", calls=[_call(raw)])
    if kind == "function_call_output" or raw.get("tool_responses"):
        return Message("tool", results=list(map(_result, objects(raw.get("tool_responses") or raw))))
    message, content = Message(speaker_of(raw)), first_value(raw, "content", "value", "parts", "contents")
    if isinstance(content, list):
        texts = [text for part in content if (text := _read_part(part, message)) is not None]
        message.text = joiner.join(filter(None, texts)) if texts else None
    elif content is not None:
        message.text = as_text(content)
    if message.speaker == "tool":
        return Message("tool", results=message.results or [_result(raw | {"content": content})])
    # Some write each call both among the parts and beside them.
    if ("tool_calls" in raw or "function_call" in raw) and (
        listed := objects(raw.get("tool_calls")) or objects(raw.get("function_call"))
    ):
        message.calls = list(map(_call, listed))
    return message


def speaker_of(raw: dict[str, Any]) -> str:
    """As `read_content` gives it, with the content left unread."""
    kind = raw.get("type")
    if kind == "function_call":
        return "assistant"
    if kind == "function_call_output" or raw.get("tool_responses"):
        return "tool"
    if kind is None and raw.get("role") in _USUAL_ROLES:
        return str(raw["role"])
    role = _first_text(raw, "role", "from") or (str(kind) if kind in _LANGCHAIN_TYPES else "")
    if kind == "SystemMessage" or (role == "human" and "role" not in raw):
        return "system" if kind == "SystemMessage" else "user"
    known = role.strip().lower()
    return known if known in _USUAL_ROLES else _ROLES.get(known, role)


def _read_part(part: Any, message: Message) -> str | None:
    """Returns the part's text, or adds it to the message's calls or results."""
    if not isinstance(part, dict):
        return _text(part)
    if "message_content" in part:
        part = as_object(part["message_content"]) or part
    kind, call, result = part.get("type"), None, None
    if not _NAMING_KEYS.isdisjoint(part):
        call, result = as_object(first_value(part, *_CALL_KEYS)), as_object(first_value(part, *_RESULT_KEYS))
    elif kind in _TEXT_PARTS:
        return _text(part)
    if call or kind in _CALL_PARTS or kind in _SERVER_CALLS:
        message.calls.append(_call(call or part))
    elif result or kind in _RESULT_PARTS:
        message.results.append(_result(result or part))
    elif kind == "server_tool_call_response" or str(kind).endswith("_tool_result"):
        message.results.append(_result(part))
    elif kind in _SERVER_ITEMS:
        name = part.get("name") or kind.removesuffix("_call")
        given = first_value(part, "action", "queries", "code", "arguments")
        message.calls.append(Call(first_label(part, "id"), name, given, served=True))
        found = first_value(part, "results", "outputs", "output", "error")
        failed = part.get("status") == "failed" or bool(part.get("error"))
        message.results.append(Result(first_label(part, "id"), name, found, failed))
    else:
        return _text(part)
    return None


def _text(part: Any) -> str | None:
    if not isinstance(part, dict):
        return part if isinstance(part, str) else None
    spoken = part.get("type") in _TEXT_PARTS and not part.get("thought")
    text = first_value(part, "text", "content", "refusal") if spoken else None
    return None if text is None else as_text(text)


def _call(raw: dict[str, Any]) -> Call:
    raw = as_object(raw.get("tool_call")) or raw
    inner = as_object(raw.get("function")) or raw
    arguments = first_value(inner, "arguments", "args", "input", "server_tool_call")
    call_id = first_label(raw, "call_id", "toolCallId", "toolUseId", "id")
    served = raw.get("type") in _SERVER_CALLS or raw.get("providerExecuted") is True
    return Call(call_id, first_value(inner, "name", "toolName"), arguments, served)


def _result(raw: dict[str, Any]) -> Result:
    content = first_value(raw, "content", "response", "result", "output", "server_tool_call_response")
    failed = raw["is_error"] if isinstance(raw.get("is_error"), bool) else None
    if "toolUseId" in raw:
        content = bedrock_result(content)
    elif "toolCallId" in raw and isinstance(content, dict) and content.get("type") in _VERCEL_OUTPUTS:
        failed, content = str(content["type"]).startswith("error") or None, content.get("value")
    if isinstance(content, list) and (parts := objects(content)) and all(part.get("type") for part in parts):
        text = "\n".join(filter(None, map(_text, content)))
        images = [_image_mark(part) for part in parts if part["type"] in _IMAGE_PARTS]
        content = "\n".join([text, *images]) if text else content
    call_id = first_label(raw, "tool_call_id", "call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
    name = first_value(raw, "name", "toolName")
    return Result(call_id, name, content, True if raw.get("status") == "error" else failed)


def bedrock_result(blocks: Any) -> Any:
    """The text or the JSON of a result that has just one such block."""
    found = objects(blocks)
    only = first_value(found[0], "text", "json") if len(found) == 1 and len(found[0]) == 1 else None
    return blocks if only is None else only


def _image_mark(part: dict[str, Any]) -> str:
    """A screenshot that changes is progress. Letters, because loop detection masks what looks like an id."""
    digest = sha256(as_text(part).encode()).digest()
    return f"[image {''.join(chr(ord('g') + byte % 20) for byte in digest[:12])}]"


def _extras(raw: dict[str, Any]) -> dict[str, Any]:
    extras: dict[str, Any] = {}
    for key in ("models_usage", "usage", "usage_metadata"):
        if isinstance(raw.get(key), dict):
            extras["tokens"] = raw[key]
    for key in ("created_at", "timestamp"):
        if type(raw.get(key)) in (str, int, float):
            extras["timestamp"] = raw[key]
    return extras


def _first_text(raw: dict[str, Any], *keys: str) -> str | None:
    for key in keys:
        if isinstance(text := raw.get(key), str) and text:
            return text
    return None
