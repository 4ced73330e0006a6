"""Reads LangChain's messages."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage, convert_to_messages

from driftline.sdk.fields import TurnFields
from driftline.sdk.recorder import Call, reply_fields, short_name, tool_fields, usage


def read_reply(message: AIMessage, model: object = None) -> tuple[TurnFields, list[Call]]:
    tokens = None
    if counts := message.usage_metadata:
        cached = counts.get("input_token_details") or {}
        tokens = usage(
            counts["input_tokens"],
            counts["output_tokens"],
            cached.get("cache_read"),
            cached.get("cache_creation"),
        )
    fields = reply_fields(str(message.text), tokens, message.response_metadata.get("model_name") or model)
    calls = [Call(call["id"], call["name"], call["args"]) for call in message.tool_calls]
    calls += [Call(call["id"], call["name"] or "", call["args"]) for call in message.invalid_tool_calls]
    return fields, calls


def read_result(message: ToolMessage) -> tuple[object, object]:
    """The result and the error."""
    return message.content, message.content if message.status == "error" else None


def latest_request(messages: Sequence[Any]) -> str | None:
    return next((str(each.text) for each in reversed(messages) if isinstance(each, HumanMessage)), None)


def turns_from_update(history: Sequence[Any], update: Any) -> list[dict[str, Any]]:
    """The turns among the messages that a node returned. A tool call is one when its result comes."""
    known = {each.id for each in history if isinstance(each, BaseMessage) and each.id}
    returned = convert_to_messages(update if isinstance(update, list) else [update])
    turns: list[dict[str, Any]] = []
    for message in returned:
        if message.id in known:
            continue
        if isinstance(message, AIMessage):
            fields, calls = read_reply(message)
            if not calls:
                turns.append({"agent": short_name(message.name), **fields})
        elif isinstance(message, ToolMessage):
            turns.append(_tool_turn(message, [*history, *returned[: returned.index(message)]]))
    return turns


def _tool_turn(result: ToolMessage, earlier: Sequence[Any]) -> dict[str, Any]:
    for request in (each for each in reversed(earlier) if isinstance(each, AIMessage)):
        fields, calls = read_reply(request)
        for call in calls:
            if call.id == result.tool_call_id:
                tool = tool_fields(call.name, call.arguments, *read_result(result))
                return {
                    "agent": short_name(request.name),
                    **(fields if call is calls[0] else {}),
                    "tool": tool,
                }
    return {"agent": "agent", "tool": tool_fields(result.name or "", None, *read_result(result))}
