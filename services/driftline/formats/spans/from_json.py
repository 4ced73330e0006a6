"""Reads OTLP/JSON as the specification has it, and as protobuf's own JSON printers write it."""

import base64
import binascii
import math
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from driftline.formats.spans.memo import Memo
from driftline.formats.spans.span import (
    NO_RESOURCE,
    Attributes,
    BadSpan,
    NotOtlpError,
    RawSpan,
    Resource,
    bounded,
    hex_id,
    log_record,
)

MAX_VALUE_DEPTH = 64
RESOURCE_KEYS = ("resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs")
SCOPE_KEYS = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "scopeLogs", "scope_logs")
LOG_KEYS = ("logRecords", "log_records")

_NUMBERS = (int, float)
_FAILED = (2, "2", "STATUS_CODE_ERROR")
_NO_PARENT = (None, "", "0" * 16, "AAAAAAAAAAA=")

_resources = Memo[bytes, Resource]()


def spans_from_json(document: Any) -> Iterator[RawSpan | BadSpan]:
    """Takes traces and logs. Raises NotOtlpError."""
    if not isinstance(document, dict):
        raise NotOtlpError("OTLP/JSON is an object with `resourceSpans` or `resourceLogs`")
    groups = _field(document, *RESOURCE_KEYS) or []
    if not isinstance(groups, list):
        raise NotOtlpError("`resourceSpans` or `resourceLogs` must be a list")
    for place, (item, read, resource, scope) in enumerate(_items(groups), 1):
        try:
            span = read(place, item)
        except ValueError as error:
            yield BadSpan(place, str(error), item, _text(_field(item, "traceId", "trace_id")).lower())
        else:
            span.resource, span.scope = resource, scope
            yield span


def _items(groups: list[Any]) -> Iterator[tuple[Any, Callable[[int, Any], RawSpan], Resource, str]]:
    """What stands where a group should is passed on as a span, to be refused as one."""
    for group in groups:
        scopes = _field(group, *SCOPE_KEYS) or []
        if not isinstance(group, dict) or not isinstance(scopes, list):
            yield group, _span, NO_RESOURCE, ""
            continue
        resource = _resource(_field(_field(group, "resource"), "attributes"))
        for scope in scopes:
            items = _field(scope, "spans", *LOG_KEYS) or []
            read = _log if _field(scope, *LOG_KEYS) else _span
            name = _text(_field(_field(scope, "scope", "instrumentationLibrary"), "name"))
            for item in items if isinstance(scope, dict) and isinstance(items, list) else [scope]:
                yield item, read, resource, name


def _resource(pairs: Any) -> Resource:
    try:
        encoded = msgspec.json.encode(pairs)
        return _resources.get(encoded) or _resources.keep(encoded, Resource(_attributes(pairs)), len(encoded))
    except (ValueError, RecursionError):
        return NO_RESOURCE


def _log(place: int, record: Any) -> RawSpan:
    if not isinstance(record, dict):
        raise ValueError("a log record is a JSON object")
    time_ns = _whole(record, "timeUnixNano", "time_unix_nano")
    return log_record(
        place,
        lambda: _ids(record),
        time_ns or _whole(record, "observedTimeUnixNano", "observed_time_unix_nano"),
        _text(_field(record, "eventName", "event_name")),
        _value(record.get("body"), 0),
        _attributes(record.get("attributes")),
    )


def _ids(item: dict[str, Any]) -> tuple[str, str]:
    trace_id = _identifier(_field(item, "traceId", "trace_id"), 16, "traceId")
    return trace_id, _identifier(_field(item, "spanId", "span_id"), 8, "spanId")


def _span(place: int, span: Any) -> RawSpan:
    if not isinstance(span, dict):
        raise ValueError("a span is a JSON object")
    parent = _field(span, "parentSpanId", "parent_span_id")
    status, events = span.get("status"), span.get("events")
    return RawSpan(
        place,
        *_ids(span),
        parent_id=None if parent in _NO_PARENT else _identifier(parent, 8, "parentSpanId"),
        name=_text(span.get("name")),
        start_ns=_whole(span, "startTimeUnixNano", "start_time_unix_nano"),
        end_ns=_whole(span, "endTimeUnixNano", "end_time_unix_nano"),
        attributes=_attributes(span.get("attributes")),
        events=[
            (_text(_field(event, "name")), _attributes(_field(event, "attributes")))
            for event in bounded(events)
        ]
        if isinstance(events, list)
        else [],
        error=_text(_field(status, "message")) if _field(status, "code") in _FAILED else None,
        dropped_attributes=_whole(span, "droppedAttributesCount", "dropped_attributes_count"),
    )


def _field(holder: Any, *spellings: str) -> Any:
    if isinstance(holder, dict):
        for key in spellings:
            if key in holder:
                return holder[key]
    return None


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _identifier(value: Any, size: int, field: str) -> str:
    text = value if isinstance(value, str) else ""
    try:
        raw = bytes.fromhex(text) if len(text) == size * 2 else base64.b64decode(text, validate=True)
    except (ValueError, binascii.Error):
        raw = b""
    return hex_id(raw, size, field)


def _whole(span: dict[str, Any], *spellings: str) -> int:
    value = _field(span, *spellings) or 0
    if isinstance(value, str) and value.isdecimal() and len(value) <= 20:
        value = int(value)
    if not isinstance(value, _NUMBERS) or not 0 <= value < 2**64:
        raise ValueError(f"{spellings[0]} must be a whole number from 0 to 2^64 - 1")
    return int(value)


def _attributes(pairs: Any, depth: int = 0) -> Attributes:
    if pairs is None:
        return {}
    if not isinstance(pairs, list):
        raise ValueError("attributes must be a list of {key, value}")
    attributes = {}
    for pair in bounded(pairs):
        if type(pair) is dict and type(key := pair.get("key")) is str:
            wrapped = pair.get("value")
            # Nine in ten are text.
            is_text = type(wrapped) is dict and type(text := wrapped.get("stringValue")) is str
            attributes[key] = text if is_text else _value(wrapped, depth)
    return attributes


def _value(wrapped: Any, depth: int) -> Any:
    if depth > MAX_VALUE_DEPTH:
        raise ValueError(f"an attribute is nested more than {MAX_VALUE_DEPTH} levels deep")
    if not isinstance(wrapped, dict):
        return None
    for kind, value in wrapped.items():
        match kind:
            case "stringValue" | "string_value" | "bytesValue" | "bytes_value":
                return value if isinstance(value, str) else ""
            case "boolValue" | "bool_value":
                return value is True or value == "true"
            case "intValue" | "int_value":
                return _number(value, int)
            case "doubleValue" | "double_value":
                return _number(value, float)
            case "arrayValue" | "array_value" if isinstance(items := _field(value, "values") or [], list):
                return [_value(item, depth + 1) for item in bounded(items)]
            case "kvlistValue" | "kvlist_value":
                return _attributes(_field(value, "values"), depth + 1)
    return None


def _number(value: Any, kind: type[int] | type[float]) -> int | float | None:
    try:
        number = kind(value)
        return number if math.isfinite(number) else None
    except (TypeError, ValueError, OverflowError):
        return None
