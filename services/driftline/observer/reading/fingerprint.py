"""Reduces what a turn did to hashes."""

from typing import Any

import orjson

from driftline.events.activity import Activity
from driftline.events.hashing import hash_bytes
from driftline.events.policy import SystemPolicy
from driftline.events.reading import Reading
from driftline.events.turn import REDACTED, ToolCall, Turn
from driftline.observer.reading.volatile import steady_arguments, steady_reply
from driftline.observer.reading.wording import sketch

_HIDDEN = REDACTED.encode()
_MAX_PARSED_CHARS = 262_144
# An answer this short, such as a label, says little without its question.
_SHORT_ANSWER_CHARS = 64
_BRIEF_BYTES = 100
_CANONICAL = orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS


def read_activity(turn: Turn, output: str | None, reading: Reading, policy: SystemPolicy) -> Activity | None:
    """`output` is None where it is absent, redacted or truncated. `reading` has the belief already."""
    if turn.tool is not None:
        return _read_call(turn.tool, turn)
    if output is None or reading.has_belief or not policy.loops.enabled or REDACTED in output:
        return None
    if not output or output.isspace():
        return Activity(empty=True)
    if policy.contract == "labels":
        return None  # The same label many times over is the job, not a loop.
    if turn.input is not None and len(output) <= _SHORT_ANSWER_CHARS:
        latest = turn.input[-1] if isinstance(turn.input, list) and turn.input else turn.input
        question = _canonical(latest)[0].decode()
        return None if REDACTED in question else sketch(f"{question} {output}")
    return sketch(output)


def _read_call(tool: ToolCall, turn: Turn) -> Activity:
    activity = Activity(failed=bool(tool.error))
    outcome = tool.result
    if outcome in (None, "") and tool.error and tool.error is not True:
        outcome = tool.error
    hidden = turn.content is not None or (tool.arguments is None and outcome is None)
    if outcome is not None:
        text, _ = _canonical(outcome)
        hidden = hidden or _HIDDEN in text
        if text != _HIDDEN:
            text = steady_reply(text)
            activity.result = hash_bytes(text + _clipped(turn, "tool.result"))
            activity.brief = len(text) <= _BRIEF_BYTES
    text, value = _canonical(tool.arguments)
    if not hidden and _HIDDEN not in text:
        # A lone argument is what the call is about, even if it is a request's id or a time.
        if not (isinstance(value, dict) and len(value) == 1 and _is_plain(*value.values())):
            text = steady_arguments(text)
        name = tool.name.encode("utf-8", "replace")
        activity.call = hash_bytes(b"%b\0%b%b" % (name, text, _clipped(turn, "tool.arguments")))
    return activity


def _is_plain(value: Any) -> bool:
    return not isinstance(value, dict | list) and not (isinstance(value, str) and " " in value)


def _canonical(value: Any) -> tuple[bytes, Any]:
    """The same bytes for the same JSON, whether it came as text or not and however its keys were ordered."""
    if not isinstance(value, str):
        return orjson.dumps(value, default=str, option=_CANONICAL), value
    text = value.strip()
    if len(text) <= _MAX_PARSED_CHARS and text.startswith(("{", "[")) and text.endswith(("}", "]")):
        try:
            parsed = orjson.loads(text)
            return orjson.dumps(parsed, option=_CANONICAL), parsed
        except (orjson.JSONDecodeError, orjson.JSONEncodeError):
            pass  # It only looked like JSON, or is nested too deeply.
    return text.encode("utf-8", "replace"), text


def _clipped(turn: Turn, field: str) -> bytes:
    """Two values that were cut to the same start are still told apart."""
    clip = turn.clipped.get(field) if turn.clipped else None
    return b"" if clip is None else clip.sha256.encode("utf-8", "replace")
