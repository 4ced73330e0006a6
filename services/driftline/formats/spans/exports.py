"""Span exports of every kind, as the `resourceSpans` of OTLP/JSON."""

import re
from collections.abc import Iterator
from typing import Any

from driftline.formats.problems import UnreadableError
from driftline.formats.spans.from_json import LOG_KEYS, RESOURCE_KEYS, SCOPE_KEYS
from driftline.formats.values import first_value

Json = dict[str, Any]

_HEX = re.compile("[0-9a-fA-F]+")
_ID_DIGITS = {"traceId": 32, "spanId": 16, "parentSpanId": 16}
_JAEGER_TYPES = {bool: "boolValue", int: "intValue", float: "doubleValue", str: "stringValue"}


def resource_spans_in(record: Json) -> list[Json] | None:
    """None unless the record is OTLP traces or logs, a Tempo export or a Jaeger trace."""
    for wrapper in ("trace", "result"):
        if isinstance(inner := record.get(wrapper), dict) and "resourceSpans" in inner:
            return resource_spans_in(inner)
    for key in RESOURCE_KEYS:
        if key in record:
            return [_from_otlp(resource) for resource in _objects(record, key)]
    if any(key in record for key in SCOPE_KEYS):
        return [_from_otlp(record)]
    if "spans" in record and ("traceID" in record or "processes" in record):
        return list(_from_jaeger(record))
    return None


def _from_otlp(resource: Json) -> Json:
    """Ids in base64 and enums by name, as Tempo writes them, are left to the span mapping."""
    scopes = []
    for scope in (scope for key in SCOPE_KEYS for scope in _objects(resource, key)):
        key = "logRecords" if scope.keys() & LOG_KEYS else "spans"
        items = first_value(scope, "spans", *LOG_KEYS) or []
        padded = [_padded(item) for item in (items if isinstance(items, list) else [items])]
        scopes.append({"scope": first_value(scope, "scope", "instrumentationLibrary"), key: padded})
    return {"resource": resource.get("resource") or {}, "scopeSpans": scopes}


def trace_of(span: Any) -> str:
    return str(span.get("traceId") or span.get("trace_id")) if isinstance(span, dict) else ""


def _padded(span: Any) -> Any:
    """Jaeger and Tempo drop an id's leading zeros. Base64 ids end in "=", so none looks like hex."""
    for key, digits in _ID_DIGITS.items():
        if isinstance(span, dict) and isinstance(span.get(key), str) and _HEX.fullmatch(span[key]):
            span[key] = span[key].lower().zfill(digits)
    return span


def _from_jaeger(trace: Json) -> Iterator[Json]:
    processes = trace["processes"] if isinstance(trace.get("processes"), dict) else {}
    for span in _objects(trace, "spans"):
        process = span.get("process") or processes.get(str(span.get("processID")))
        process = process if isinstance(process, dict) else {}
        resource = _tags(process, "tags") | {"service.name": process.get("serviceName")}
        tags = _tags(span, "tags")
        scope = {"name": first_value(tags, "otel.scope.name", "otel.library.name")}
        converted = _jaeger_span(span, tags, trace.get("traceID"))
        yield {
            "resource": {"attributes": _attributes(resource)},
            "scopeSpans": [{"scope": scope, "spans": [_padded(converted)]}],
        }


def _jaeger_span(span: Json, tags: Json, trace_id: Any) -> Json:
    references = sorted(_objects(span, "references"), key=lambda each: each.get("refType") != "CHILD_OF")
    trace_id = span.get("traceID", trace_id)
    parents = (each.get("spanID") for each in references if each.get("traceID", trace_id) == trace_id)
    start, duration = _nanoseconds(span.get("startTime")), _nanoseconds(span.get("duration") or 0)
    failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
    return {
        "traceId": trace_id,
        "spanId": span.get("spanID"),
        "parentSpanId": next(parents, None) or span.get("parentSpanID") or "",
        "name": span.get("operationName") or "",
        "startTimeUnixNano": start,
        "endTimeUnixNano": start + duration if min(start, duration) >= 0 else -1,
        "attributes": _attributes(tags),
        "droppedAttributesCount": tags.get("otel.dropped_attributes_count") or 0,
        "events": [_jaeger_event(log) for log in _objects(span, "logs")],
        "status": {"code": 2 if failed else 0, "message": str(tags.get("otel.status_description") or "")},
    }


def _jaeger_event(log: Json) -> Json:
    fields = _tags(log, "fields")
    return {
        "name": str(fields.pop("event", "")),
        "timeUnixNano": _nanoseconds(log.get("timestamp")),
        "attributes": _attributes(fields),
    }


def _nanoseconds(microseconds: Any) -> int:
    """-1 for what is no time, so that the span mapping refuses that span alone."""
    try:
        value = int(microseconds) * 1000
    except (TypeError, ValueError):
        return -1
    return value if 0 <= value < 2**63 else -1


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
