"""Reduces what a turn did to hashes."""

import re
from typing import Any

import orjson

from driftline.events.activity import Activity
from driftline.events.hashing import hash_bytes
from driftline.events.parsing import InvalidTurnError, has_long_integer, load_json
from driftline.events.policy import SystemPolicy
from driftline.events.reading import Reading
from driftline.events.turn import REDACTED, ToolCall, Turn
from driftline.observer.reading.identifiers import read_marks
from driftline.observer.reading.outcome import BRIEF_BYTES, read_outcome
from driftline.observer.reading.request import read_request
from driftline.observer.reading.view import read_view
from driftline.observer.reading.volatile import steady_arguments, steady_reply
from driftline.observer.reading.wording import sketch

_HIDDEN = REDACTED.encode()
_MAX_PARSED_CHARS = 262_144
# An answer this short, such as a label, says little without its question.
_SHORT_ANSWER_CHARS = 64
_NUMBER = re.compile(rb"[0-9]+")
_CANONICAL = orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS


def read_activity(turn: Turn, output: str | None, reading: Reading, policy: SystemPolicy) -> Activity | None:
    """`output` is None where it is absent, redacted or truncated. `reading` has the belief already."""
    if turn.tool is not None:
        return _read_call(turn.tool, turn, reading)
    if output is None or reading.has_belief or not policy.loops.enabled or REDACTED in output:
        return None
    if not output or output.isspace():
        return Activity(empty=True)
    if policy.contract == "labels":
        return None  # The same label many times over is the job, not a loop.
    if turn.input is not None and len(output) <= _SHORT_ANSWER_CHARS:
        latest = turn.input[-1] if isinstance(turn.input, list) and turn.input else turn.input
        question = canonical(latest)[0].decode()
        return None if REDACTED in question else sketch(f"{question} {output}")
    return sketch(output)


def _read_call(tool: ToolCall, turn: Turn, reading: Reading) -> Activity:
    outcome, error = tool.result, tool.error
    activity = Activity(failed=bool(error))
    if error and error is not True and outcome in (None, ""):
        outcome = error
    asked, arguments = canonical(tool.arguments)
    request, position, looks = read_request(tool.name, arguments, len(asked) + len(turn.output or ""))
    hidden = turn.content is not None or (tool.arguments is None and outcome is None) or _HIDDEN in asked
    result = b""
    if outcome is not None:
        result, value = canonical(outcome)
        hidden = hidden or _HIDDEN in result
        if result != _HIDDEN:
            # What can run a command can work out an identifier by itself.
            marks = None if request.command else read_marks(result)
            reading.learned, reading.partial = marks or (), reading.partial or marks is None
            read_outcome(activity, result, value, bool(request.search), looks)
            result = steady_reply(result)
            activity.result = hash_bytes(result + _clipped(turn, "tool.result"))
            activity.brief = len(result) <= BRIEF_BYTES
    if hidden:
        reading.partial = True
        return activity
    if request.command and type(arguments) is dict and "description" in arguments:
        # It is the model's caption for the command, freshly worded each time.
        asked = canonical(arguments | {"description": None})[0]
    # A lone argument is what the call is about, even if it is a request's id or a time.
    if not (isinstance(arguments, dict) and len(arguments) == 1 and _is_plain(*arguments.values())):
        asked = steady_arguments(asked)
    name = tool.name.encode("utf-8", "replace")
    activity.call = hash_bytes(b"%b\0%b%b" % (name, asked, _clipped(turn, "tool.arguments")))
    if position and (looks or activity.nothing):
        source = name + _without_position(asked, position)
        request.source = hash_bytes(source)
        if outcome is not None and not activity.lengthy:
            request.paged = hash_bytes(source + _without_position(result, position))
    if turn.input is not None and not activity.failed:
        request.view = read_view(turn.input, tool.name, result)
    reading.request = request
    return activity


def _without_position(text: bytes, position: dict[str, int]) -> bytes:
    numbers = {b"%d" % number for number in position.values()}
    return _NUMBER.sub(lambda found: b"" if found[0] in numbers else found[0], text)


def _is_plain(value: Any) -> bool:
    return not isinstance(value, dict | list) and not (isinstance(value, str) and " " in value)


def canonical(value: Any) -> tuple[bytes, Any]:
    """The same bytes for the same JSON, whether it came as text or not and however its keys were ordered."""
    if not isinstance(value, str):
        return orjson.dumps(value, default=str, option=_CANONICAL), value
    text = value.strip()
    if len(text) <= _MAX_PARSED_CHARS and text.startswith(("{", "[")) and text.endswith(("}", "]")):
        try:
            encoded = text.encode("utf-8", "replace")
            # orjson would round a long id to a float, and two ids to the same one.
            parsed = load_json(encoded) if has_long_integer(encoded) else orjson.loads(encoded)
            return orjson.dumps(parsed, option=_CANONICAL), parsed
        except (orjson.JSONDecodeError, orjson.JSONEncodeError, InvalidTurnError):
            pass  # It only looked like JSON, or is nested too deeply.
    return text.encode("utf-8", "replace"), text


def _clipped(turn: Turn, field: str) -> bytes:
    """Two values that were cut to the same start are still told apart."""
    clip = turn.clipped.get(field) if turn.clipped else None
    return b"" if clip is None else clip.sha256.encode("utf-8", "replace")
