"""From bytes to a valid turn, or to the reason why not."""

import contextlib
import json
import math
import re
from collections.abc import Callable
from functools import cache
from typing import Any, Literal

import msgspec
import orjson
from pydantic import ValidationError

from driftline.errors import DriftlineError
from driftline.events.hashing import hash_bytes
from driftline.events.lenient import lenient_validator
from driftline.events.reading import Reading
from driftline.events.turn import MAX_TAGS, Turn

MAX_DEPTH = 250
DELIVERY_ID = "delivery:"
"""Starts an event_id that a sender added only to make its retries safe. It is left out of the chain."""
ENVELOPE = ("backfill", "tags", "final", "step_id")
"""These say how a turn was sent, not what happened in it."""

Refusal = Literal["not_json", "invalid_turn", "system_mismatch", "too_large", "invalid_control", "internal"]

_SURROGATE = re.compile("[\ud800-\udfff]")
_DIGITS = bytes(ord("0") if ord("0") <= byte <= ord("9") else byte for byte in range(256))
_LONG_INTEGER = re.compile(rb"(?:^|[:,\[])\s*(?:-\d{19,}|\d{20,})\s*(?:[,}\]]|$)")
# Python refuses to write out a longer one.
_MAX_INTEGER_BITS = 14_000
# Which run a turn is of, and which privacy applies to it, cannot be guessed.
_ESSENTIAL = ("run_id", "agent", "system", "schema_version")
_NESTED = ("tool", "interaction")
_TOO_DEEP = f"JSON is nested more than {MAX_DEPTH} levels deep"
_READING_KEYS = frozenset(Reading.__struct_fields__)
_decode_json = msgspec.json.Decoder[Any]().decode


class InvalidTurnError(DriftlineError):
    def __init__(self, reason: Refusal, detail: str) -> None:
        super().__init__(detail)
        self.reason: Refusal = reason


class Arrival(msgspec.Struct, gc=False):
    """A valid turn on its way into the fold."""

    turn: Turn
    body: bytes
    """The whole event, unknown fields included, as compact JSON with sorted keys. This is what is chained."""
    reading: Reading | None = None
    warnings: tuple[str, ...] = ()
    """One for each odd field that `turn` lacks. They name the field, and never quote its value."""
    enveloped: bool = True
    """`body` may have a key of the ENVELOPE."""


def parse_turn(raw: bytes) -> Arrival:
    try:
        # It keeps a long integer whole, which spares the search for one.
        data = _decode_json(raw)
    except (ValueError, RecursionError):
        data = load_json(raw)
    return validate_turn(data)


def validate_turn(data: Any) -> Arrival:
    """An odd optional field costs only itself. An error names the field, and never quotes its value."""
    if type(data) is not dict:
        raise InvalidTurnError("invalid_turn", "a turn is a JSON object with run_id and agent")
    try:
        body = orjson.dumps(data, option=orjson.OPT_SORT_KEYS)
    except orjson.JSONEncodeError:
        data = _representable(data)
        try:
            body = orjson.dumps(data, option=orjson.OPT_SORT_KEYS)
        except orjson.JSONEncodeError as error:
            raise InvalidTurnError("invalid_turn", f"not JSON data: {error}") from None
    return arrival_of(data, body)


def arrival_of(data: dict[str, Any], body: bytes) -> Arrival:
    """`body` is `data` as compact JSON with sorted keys."""
    warnings: tuple[str, ...] = ()
    try:
        turn = msgspec.convert(data, Turn)
    except msgspec.ValidationError:
        turn, warnings = read_leniently(data)
    enveloped = not data.keys().isdisjoint(ENVELOPE)
    arrival = Arrival(turn, body, None, warnings, enveloped)
    if turn.reading is not None and _READING_KEYS.issuperset(turn.reading):
        try:
            arrival.reading = msgspec.convert(turn.reading, Reading)
        except msgspec.ValidationError:
            turn.reading = None
            arrival.warnings += ("reading: not one that driftline wrote, so it is ignored",)
    return arrival


def read_leniently(data: dict[str, Any]) -> tuple[Turn, tuple[str, ...]]:
    """The turn, and a warning for each odd field that it lacks."""
    warnings: tuple[str, ...] = ()
    try:
        turn = _lenient()(data)
    except ValidationError as error:
        turn, warnings = _without_odd_fields(data, error)
    if (tags := data.get("tags")) and (type(tags) is not dict or len(tags) != len(turn.tags or ())):
        warnings += (f"tags: all but {MAX_TAGS} short texts, numbers or booleans by name are ignored",)
    return turn, warnings


@cache
def _lenient() -> Callable[[Any], Turn]:
    return lenient_validator(Turn)


def loss_notice(data: Any) -> Arrival | None:
    """Tells the run of a refused turn that it has lost one. None if the turn names no run."""
    if type(data) is not dict:
        return None
    refused = orjson.dumps(_representable(data), default=str, option=orjson.OPT_SORT_KEYS)
    notice = {"agent": "driftline", "lost_turns": 1, "rejected": True, "event_id": f"{hash_bytes(refused):x}"}
    for names in (("run_id", "system", "backfill"), ("run_id",)):
        with contextlib.suppress(InvalidTurnError):
            return validate_turn({name: data[name] for name in names if name in data} | notice)
    return None


def _without_odd_fields(data: dict[str, Any], error: ValidationError) -> tuple[Turn, tuple[str, ...]]:
    problems = error.errors(include_url=False, include_input=False)
    if any(not found["loc"] or found["loc"][0] in _ESSENTIAL for found in problems):
        raise InvalidTurnError("invalid_turn", describe_errors(error)) from None
    data, warnings = dict(data), dict[str, str]()
    for found in problems:
        field, *inner = map(str, found["loc"])
        held = data.get(field)
        if field in _NESTED and inner and inner[0] != "name" and isinstance(held, dict):
            data[field] = {key: value for key, value in held.items() if key != inner[0]}
        else:
            data.pop(field, None)
        name = f"{field}.{inner[0]}" if field in _NESTED and inner else field
        warnings.setdefault(name, f"{name}: {found['msg'].removeprefix('Value error, ')}, so it is ignored")
    try:
        return _lenient()(data), tuple(warnings.values())
    except ValidationError as again:
        raise InvalidTurnError("invalid_turn", describe_errors(again)) from None


def has_long_integer(raw: bytes | str) -> bool:
    """Whether JSON may hold an integer beyond 64 bits, which orjson would round."""
    data = raw.encode("utf-8", "replace") if isinstance(raw, str) else raw
    # Of 19 digits in a row, at least 4 are among every fourth byte.
    if data[::4].translate(_DIGITS).find(b"0000") < 0:
        return False
    zeros = data.translate(_DIGITS)
    return (b"0" * 20 in zeros or b"-" + b"0" * 19 in zeros) and _LONG_INTEGER.search(data) is not None


def load_json(raw: bytes | str) -> Any:
    """JSON as programs really write it.

    Invalid Unicode becomes U+FFFD, NaN and infinity become null, and an integer beyond 64 bits its digits.
    """
    if not has_long_integer(raw):
        try:
            return orjson.loads(raw)
        except orjson.JSONDecodeError:
            pass  # The lenient parser below may read it, or will say why not.
    text = raw if isinstance(raw, str) else raw.decode("utf-8", "replace")
    try:
        return _representable(json.loads(text.removeprefix("\ufeff"), strict=False))
    except RecursionError:
        raise InvalidTurnError("not_json", _TOO_DEEP) from None
    except json.JSONDecodeError as error:
        place = f"character {error.pos + 1}"
        raise InvalidTurnError("not_json", f"not JSON: {error.msg.removesuffix(' at')} at {place}") from None
    except ValueError:
        raise InvalidTurnError("not_json", "not JSON: a number has too many digits") from None


def describe_errors(error: ValidationError, limit: int = 3) -> str:
    problems = [
        f"{'.'.join(str(part)[:80] for part in found['loc'])}: {found['msg'].removeprefix('Value error, ')}"
        for found in error.errors(include_url=False, include_input=False)[:limit]
    ]
    return "; ".join(problem.removeprefix(": ") for problem in problems)


def _representable(value: Any, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        raise InvalidTurnError("not_json", _TOO_DEEP)
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        return str(value) if value.bit_length() < _MAX_INTEGER_BITS else None
    if isinstance(value, dict):
        return {_representable(str(key)): _representable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_representable(item, depth + 1) for item in value]
    return value
