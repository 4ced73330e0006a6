"""Span exports of every kind, as the `resourceSpans` of OTLP/JSON."""

import base64
import binascii
import re
from collections.abc import Iterator
from typing import Any

from driftline.audit.readers.problems import UnreadableError

Json = dict[str, Any]

_HEX = re.compile("[0-9a-fA-F]+")
_ID_BYTES = {"traceId": 16, "spanId": 8, "parentSpanId": 8}
_KINDS = {"INTERNAL": 1, "SERVER": 2, "CLIENT": 3, "PRODUCER": 4, "CONSUMER": 5}
_STATUS_CODES = {"OK": 1, "ERROR": 2}
_JAEGER_TYPES = {bool: "boolValue", int: "intValue", float: "doubleValue", str: "stringValue"}


def resource_spans_in(record: Json) -> list[Json] | None:
    """None unless the record is OTLP, a Tempo export or a Jaeger trace."""
    for wrapper in ("trace", "result"):
        if isinstance(inner := record.get(wrapper), dict) and "resourceSpans" in inner:
            return resource_spans_in(inner)
    for key in ("resourceSpans", "batches"):
        if key in record:
            return [_from_otlp(resource) for resource in _objects(record, key)]
    if "resource" in record and ("scopeSpans" in record or "instrumentationLibrarySpans" in record):
        return [_from_otlp(record)]
    if "spans" in record and ("traceID" in record or "processes" in record):
        return list(_from_jaeger(record))
    if "resource_spans" in record:
        raise UnreadableError(
            "OTLP/JSON spells its keys in lowerCamelCase: resourceSpans, not resource_spans"
        )
    return None


def _from_otlp(resource: Json) -> Json:
    """Tempo, and protobuf's own JSON, write ids in base64 and enums by name. Old Tempo has older keys."""
    scopes = [
        {
            "scope": scope.get("scope") or scope.get("instrumentationLibrary") or {},
            "spans": [_normalised(span) for span in _objects(scope, "spans")],
        }
        for scope in _objects(resource, "scopeSpans") + _objects(resource, "instrumentationLibrarySpans")
    ]
    return {"resource": resource.get("resource") or {}, "scopeSpans": scopes}


def _normalised(span: Json) -> Json:
    for key, size in _ID_BYTES.items():
        if key in span:
            span[key] = _hex_id(span[key], size)
    if isinstance(span.get("kind"), str):
        span["kind"] = _enum(span["kind"], _KINDS)
    if isinstance(status := span.get("status"), dict) and isinstance(status.get("code"), str):
        status["code"] = _enum(status["code"], _STATUS_CODES)
    return span


def _enum(name: str, numbers: dict[str, int]) -> int:
    if name in ("1", "2", "3", "4", "5"):
        return int(name)
    return numbers.get(name.upper().rpartition("_")[2], 0)


def _hex_id(value: Any, size: int) -> Any:
    """What is neither hex nor base64 is left for the span mapping to refuse."""
    if not isinstance(value, str) or not value:
        return value
    # Jaeger and Tempo drop leading zeros. Base64 of either size ends in "=", so it never looks like hex.
    if _HEX.fullmatch(value):
        return value.lower().zfill(2 * size)
    try:
        decoded = base64.b64decode(value, validate=True)
    except (binascii.Error, ValueError):
        return value
    return decoded.hex() if len(decoded) == size else value


def _from_jaeger(trace: Json) -> Iterator[Json]:
    processes = trace["processes"] if isinstance(trace.get("processes"), dict) else {}
    for span in _objects(trace, "spans"):
        process = span.get("process") or processes.get(str(span.get("processID")))
        process = process if isinstance(process, dict) else {}
        resource = _tags(process, "tags") | {"service.name": process.get("serviceName")}
        tags = _tags(span, "tags")
        scope = {"name": str(tags.get("otel.scope.name") or tags.get("otel.library.name") or "")}
        yield {
            "resource": {"attributes": _attributes(resource)},
            "scopeSpans": [{"scope": scope, "spans": [_jaeger_span(span, tags, trace.get("traceID"))]}],
        }


def _jaeger_span(span: Json, tags: Json, trace_id: Any) -> Json:
    references = sorted(_objects(span, "references"), key=lambda each: each.get("refType") != "CHILD_OF")
    trace_id = span.get("traceID", trace_id)
    parents = (each.get("spanID") for each in references if each.get("traceID", trace_id) == trace_id)
    start = _nanoseconds(span.get("startTime"))
    failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
    converted = {
        "traceId": trace_id,
        "spanId": span.get("spanID"),
        "parentSpanId": next(parents, None) or span.get("parentSpanID") or "",
        "name": span.get("operationName") or "",
        "kind": str(tags.get("span.kind")),
        "startTimeUnixNano": start,
        "endTimeUnixNano": start + _nanoseconds(span.get("duration")),
        "attributes": _attributes(tags),
        "droppedAttributesCount": tags.get("otel.dropped_attributes_count") or 0,
        "events": [_jaeger_event(log) for log in _objects(span, "logs")],
        "status": {"code": 2 if failed else 0, "message": str(tags.get("otel.status_description") or "")},
    }
    return _normalised(converted)


def _jaeger_event(log: Json) -> Json:
    fields = _tags(log, "fields")
    return {
        "name": str(fields.pop("event", "")),
        "timeUnixNano": _nanoseconds(log.get("timestamp")),
        "attributes": _attributes(fields),
    }


def _nanoseconds(microseconds: Any) -> int:
    try:
        value = int(microseconds or 0) * 1000
    except (TypeError, ValueError):
        value = -1
    if not 0 <= value < 2**63:
        raise UnreadableError("a Jaeger span's times are numbers of microseconds")
    return value


def _tags(holder: Json, key: str) -> Json:
    return {str(tag.get("key")): tag.get("value") for tag in _objects(holder, key)}


def _attributes(tags: Json) -> list[Json]:
    return [
        {"key": key, "value": {_JAEGER_TYPES[type(value)]: value}}
        for key, value in tags.items()
        if type(value) in _JAEGER_TYPES
    ]


def _objects(holder: Json, key: str) -> list[Json]:
    value = holder.get(key) or []
    if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
        raise UnreadableError(f"{key}: must be a list of objects")
    return value
