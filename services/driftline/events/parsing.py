"""From bytes to a valid turn, or to the reason why not."""

import json
import math
import re
from typing import Any, Literal

import msgspec
import orjson
from pydantic import ValidationError

from driftline.errors import DriftlineError
from driftline.events.reading import Reading
from driftline.events.turn import Turn

MAX_DEPTH = 250
DELIVERY_ID = "delivery:"
"""Starts an event_id that a sender added only to make its retries safe. It is left out of the chain."""

Refusal = Literal["not_json", "invalid_turn", "system_mismatch", "too_large", "invalid_control", "internal"]

_SURROGATE = re.compile("[\ud800-\udfff]")
_TOO_DEEP = f"JSON is nested more than {MAX_DEPTH} levels deep"
_READING_KEYS = frozenset(Reading.__struct_fields__)
_validate_turn = Turn.__pydantic_validator__.validate_python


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


def parse_turn(raw: bytes) -> Arrival:
    return validate_turn(load_json(raw))


def validate_turn(data: Any) -> Arrival:
    """Raises InvalidTurnError, whose message names the field and never quotes its value."""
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
    try:
        turn = _validate_turn(data)
        if turn.reading is None or not _READING_KEYS.issuperset(turn.reading):
            return Arrival(turn, body)
        return Arrival(turn, body, msgspec.convert(turn.reading, Reading))
    except ValidationError as error:
        raise InvalidTurnError("invalid_turn", describe_errors(error)) from None
    except msgspec.ValidationError as error:
        raise InvalidTurnError("invalid_turn", f"reading: {error}") from None


def load_json(raw: bytes | str) -> Any:
    """JSON as programs really write it: invalid Unicode becomes U+FFFD, and NaN and infinity become null."""
    try:
        return orjson.loads(raw)
    except orjson.JSONDecodeError:
        pass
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
        return float(value) if value.bit_length() < 1024 else None
    if isinstance(value, dict):
        return {_representable(str(key)): _representable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_representable(item, depth + 1) for item in value]
    return value
