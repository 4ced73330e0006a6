"""A span in one shape, whichever encoding it came in, and lenient access to its attributes."""

from collections.abc import Sized
from typing import Any, TypeVar

import msgspec

from driftline.errors import DriftlineError
from driftline.events.parsing import InvalidTurnError, load_json
from driftline.events.turn import REDACTED

MAX_ENTRIES = 100_000

Attributes = dict[str, Any]
_Entries = TypeVar("_Entries", bound=Sized)


class NotOtlpError(DriftlineError):
    """The whole document is unusable."""


class RawSpan(msgspec.Struct, gc=False):
    place: int
    """Its position in the document, from 1."""
    trace_id: str
    id: str
    parent_id: str | None
    name: str
    start_ns: int
    end_ns: int
    attributes: Attributes
    events: list[tuple[str, Attributes]]
    resource: Attributes
    error: str | None
    """The status message, which may be empty, if the span failed."""
    dropped_attributes: int


class BadSpan(msgspec.Struct, gc=False):
    place: int
    reason: str
    source: Any
    """The span as JSON data, for its dead letter."""


def hex_id(raw: bytes, size: int, field: str) -> str:
    if len(raw) != size or not any(raw):
        raise ValueError(f"{field} must be {size} bytes ({size * 2} hex digits), not all zero")
    return raw.hex()


def bounded(entries: _Entries) -> _Entries:
    if len(entries) > MAX_ENTRIES:
        raise ValueError(f"it has over {MAX_ENTRIES:,} attributes, events or values in one list")
    return entries


def first_label(attributes: Attributes, *keys: str) -> str | None:
    for key in keys:
        value = attributes.get(key)
        if type(value) in (str, int) and (label := str(value).strip()) and label != REDACTED:
            return label
    return None


def first_count(attributes: Attributes, *keys: str) -> int | None:
    for key in keys:
        value = attributes.get(key)
        if isinstance(value, str) and value.isdecimal() and len(value) < 12:
            return int(value)
        if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 10**11:
            return int(value)
    return None


def structured(value: Any) -> Any:
    """An object or a list, whether it came as one or as JSON text. Anything else is returned as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return load_json(value)
        except InvalidTurnError:
            pass
    return value


def as_object(value: Any) -> dict[str, Any]:
    value = structured(value)
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[dict[str, Any]]:
    value = structured(value)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
