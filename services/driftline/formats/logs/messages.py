"""One chat message, in whichever dialect, as the same few facts."""

import re
from dataclasses import dataclass, field
from typing import Any

import orjson

from driftline.formats.problems import UnreadableError

_ROLES = {
    "developer": "system",
    "SystemMessage": "system",
    "function": "tool",
    "ipython": "tool",
    "ai": "assistant",
    "gpt": "assistant",
}
_LANGCHAIN_TYPES = ("human", "ai", "tool", "system")
_ITEM_TYPES = ("function_call", "function_call_output", "reasoning")
_RESULT_TYPES = ("ToolCallExecutionEvent", "FunctionExecutionResultMessage")
_CALL_TYPES = ("ToolCallRequestEvent", "AssistantMessage")
_TEXT_PARTS = (None, "text", "input_text", "output_text", "refusal")
# Magentic-One's logs qualify the speaker: "Orchestrator (thought)", "Orchestrator (-> WebSurfer)".
_QUALIFIER = re.compile(r" \([^()]*\)$")


@dataclass
class Call:
    id: Any
    name: Any
    arguments: Any


@dataclass
class Result:
    call_id: Any
    name: Any
    content: Any
    failed: bool | None = None


@dataclass
class Message:
    speaker: str
    text: str | None = None
    calls: list[Call] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    extras: dict[str, Any] = field(default_factory=dict)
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
    """None for what no agent said or did: a system prompt, private reasoning, a framework's own event."""
    if not isinstance(raw, dict):
        raise UnreadableError("a message is a JSON object")
    kind = raw["type"] if isinstance(raw.get("type"), str) else ""
    if kind in _LANGCHAIN_TYPES and isinstance(raw.get("data"), dict):
        raw = raw["data"]
    role = _role(raw, kind)
    content = raw.get("content", raw.get("value", raw.get("parts")))
    speaker = _first_text(*map(raw.get, ("name", "source", "agent", "sender")), _QUALIFIER.sub("", role))

    if role == "system" or kind == "reasoning":
        return None
    if kind == "function_call":
        return Message("assistant", calls=[_call(raw)])
    if kind == "function_call_output":
        return Message("tool", results=[_result(raw, raw.get("output"))])
    if kind in _RESULT_TYPES:
        return Message(speaker or "tool", results=_results(content))
    if role == "tool" or raw.get("tool_responses"):
        return Message("tool", results=_results(raw.get("tool_responses")) or [_result(raw, content)])
    if speaker is None:
        raise UnreadableError("a message needs a role, a name or a source")
    if kind.endswith("Event") and kind not in (*_CALL_TYPES, "CodeGenerationEvent", "CodeExecutionEvent"):
        return None

    message = Message(speaker, extras=_extras(raw), repeats_results=kind == "ToolCallSummaryMessage")
    if kind in _CALL_TYPES and isinstance(content, list):
        message.calls = [_call(call) for call in _objects(content)]
    elif kind == "CodeExecutionEvent" and isinstance(outcome := raw.get("result"), dict):
        message.text = f"exitcode: {outcome.get('exit_code')}\nCode output: {outcome.get('output')}"
    else:
        parts = _objects(content) if isinstance(content, list) else []
        calls = _objects(raw.get("tool_calls")) or _objects(raw.get("function_call"))
        calls = calls or [part for part in parts if part.get("type") in ("tool_use", "tool_call")]
        answers = [part for part in parts if part.get("type") in ("tool_result", "tool_call_response")]
        message.calls = [_call(call) for call in calls]
        message.results = _results(raw.get("results") if message.repeats_results else answers)
        message.text = _text(content) or _first_text(raw.get("refusal"))
    return message


def _role(raw: dict[str, Any], kind: str) -> str:
    role = _first_text(raw.get("role"), raw.get("from"), kind if kind in _LANGCHAIN_TYPES else None) or ""
    if kind == "SystemMessage" or (role == "human" and "role" not in raw):
        return _ROLES.get(kind, "user")
    known = role.strip().lower()
    return known if known in ("system", "user", "assistant", "tool") else _ROLES.get(known, role)


def _call(raw: dict[str, Any]) -> Call:
    inner = raw["function"] if isinstance(raw.get("function"), dict) else raw
    arguments = next((inner[key] for key in ("arguments", "args", "input") if key in inner), None)
    return Call(raw.get("call_id") or raw.get("id"), inner.get("name"), arguments)


def _results(value: Any) -> list[Result]:
    return [_result(each, each.get("content", each.get("response"))) for each in _objects(value)]


def _result(raw: dict[str, Any], content: Any) -> Result:
    call_id = raw.get("tool_call_id") or raw.get("call_id") or raw.get("tool_use_id") or raw.get("id")
    failed = raw["is_error"] if isinstance(raw.get("is_error"), bool) else None
    if isinstance(content, list) and all(part.get("type") for part in _objects(content)):
        content = _text(content) if _objects(content) and _text(content) else content
    return Result(call_id, raw.get("name"), content, True if raw.get("status") == "error" else failed)


def _text(content: Any) -> str | None:
    if content is None or isinstance(content, str):
        return content
    if isinstance(content, list):
        texts = (
            _first_text(part.get("text"), part.get("content"), part.get("refusal"))
            if isinstance(part, dict) and part.get("type") in _TEXT_PARTS
            else _first_text(part)
            for part in content
        )
        return "\n".join(text for text in texts if text)
    try:
        return orjson.dumps(content).decode()
    except orjson.JSONEncodeError:
        raise UnreadableError("the content is nested too deeply") from None


def _extras(raw: dict[str, Any]) -> dict[str, Any]:
    extras: dict[str, Any] = {}
    for key in ("models_usage", "usage", "usage_metadata"):
        if isinstance(raw.get(key), dict):
            extras["tokens"] = raw[key]
    for key in ("created_at", "timestamp"):
        if type(raw.get(key)) in (str, int, float):
            extras["timestamp"] = raw[key]
    return extras


def _objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def _first_text(*values: Any) -> str | None:
    return next((value for value in values if isinstance(value, str) and value), None)
