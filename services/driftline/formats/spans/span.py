"""A span in one shape, whichever encoding it came in."""

from collections.abc import Callable, Sized
from typing import Any, Literal, TypeVar

import msgspec

from driftline.errors import DriftlineError
from driftline.formats.spans.tags import tags_in
from driftline.formats.values import as_object, first_label

MAX_ENTRIES = 100_000
MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
DETAIL_EVENTS = (
    "gen_ai.client.inference.operation.details",
    "gen_ai.content.completion",
    "gen_ai.content.prompt",
)
CONTENT_EVENTS = {*MESSAGE_EVENTS, *DETAIL_EVENTS, "gen_ai.choice"}

Attributes = dict[str, Any]
RunFrom = Literal["trace", "conversation"]
_Entries = TypeVar("_Entries", bound=Sized)


class NotOtlpError(DriftlineError):
    """The whole document is unusable."""


class Resource:
    """What all the spans of one process share."""

    def __init__(self, attributes: Attributes) -> None:
        service = first_label(attributes, "service.name")
        self.service = None if service is None or service.startswith("unknown_service") else service
        self.application = first_label(attributes, "app.name")
        self.run_id = first_label(attributes, "driftline.run_id")
        self.system = first_label(attributes, "driftline.system")
        self.tags = tags_in(attributes)
        self.own = {key: value for key, value in attributes.items() if key.startswith("driftline.")}


NO_RESOURCE = Resource({})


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
    error: str | None
    """The status message, which may be empty, if the span failed."""
    dropped_attributes: int
    resource: Resource = NO_RESOURCE
    scope: str = ""
    """The instrumentation that made it."""
    logged: bool = False
    """It is a log record: one event of the span with this id."""


class BadSpan(msgspec.Struct, gc=False):
    place: int
    reason: str
    source: Any
    """The span as JSON data, for its dead letter."""
    trace_id: str | None = None


def log_record(
    place: int, ids: Callable[[], tuple[str, str]], time_ns: int, name: str, body: Any, attributes: Attributes
) -> RawSpan:
    """`ids` gives the trace's and the span's. An application's other logs need none, and say nothing."""
    name = name or first_label(attributes, "event.name") or ""
    trace_id, span_id = ids() if name in CONTENT_EVENTS else ("", "")
    events = [(name, attributes | as_object(body))] if span_id else []
    return RawSpan(place, trace_id, span_id, None, "", time_ns, time_ns, {}, events, None, 0, logged=True)


def hex_id(raw: bytes, size: int, field: str) -> str:
    if len(raw) != size or not any(raw):
        raise ValueError(f"{field} must be {size} bytes ({size * 2} hex digits), not all zero")
    return raw.hex()


def bounded(entries: _Entries) -> _Entries:
    if len(entries) > MAX_ENTRIES:
        raise ValueError(f"it has over {MAX_ENTRIES:,} attributes, events or values in one list")
    return entries
