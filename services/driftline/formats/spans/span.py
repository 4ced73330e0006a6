"""A span in one shape, whichever encoding it came in."""

from collections.abc import Sized
from typing import Any, Literal, TypeVar

import msgspec

from driftline.errors import DriftlineError

MAX_ENTRIES = 100_000

Attributes = dict[str, Any]
RunFrom = Literal["trace", "conversation"]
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
