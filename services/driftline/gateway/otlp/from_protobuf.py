"""Reads OTLP's binary encoding."""

import base64
import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from driftline.gateway.otlp.span import Attributes, BadSpan, NotOtlpError, RawSpan, bounded, hex_id

_MAX_KEPT_SPAN_BYTES = 200_000

_Field = descriptor_pb2.FieldDescriptorProto


def spans_from_protobuf(body: bytes) -> Iterator[RawSpan | BadSpan]:
    """`body` is an ExportTraceServiceRequest, or a TracesData, which is the same. Raises NotOtlpError."""
    request_type, span_type = _lenient_types()
    try:
        request = request_type.FromString(body)
    except DecodeError:
        raise NotOtlpError("the body is not an OTLP ExportTraceServiceRequest in protobuf") from None
    place = 0
    for group in request.resource_spans:
        try:
            resource = _attributes(group.resource.attributes)
        except ValueError as error:
            raise NotOtlpError(f"a resource: {error}") from None
        for scope in group.scope_spans:
            for encoded in scope.spans:
                place += 1
                try:
                    yield _span(place, span_type.FromString(encoded), resource)
                except DecodeError:
                    yield BadSpan(place, "the span is damaged or nested too deeply", None)
                except ValueError as error:
                    yield BadSpan(place, str(error), _as_json(encoded))


@cache
def _lenient_types() -> tuple[Any, Any]:
    """OTLP's own messages, with every string, and each span of a request, declared as bytes.

    The stock classes refuse a whole request for one bad byte in one string, which a model's output that was
    cut in the middle of a character has. This way text is repaired and a damaged span costs only itself.
    """
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, trace_pb2):
        file = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        for message in (each for top in file.message_type for each in (top, *top.nested_type)):
            for field in message.field:
                if field.type == _Field.TYPE_STRING or (message.name, field.name) == ("ScopeSpans", "spans"):
                    field.type = _Field.TYPE_BYTES
                    field.ClearField("type_name")
        pool.AddSerializedFile(file.SerializeToString())
    request, span = (
        message_factory.GetMessageClass(pool.FindMessageTypeByName(stock.DESCRIPTOR.full_name))
        for stock in (trace_pb2.TracesData, trace_pb2.Span)
    )
    return request, span


def _span(place: int, span: Any, resource: Attributes) -> RawSpan:
    parent, status = span.parent_span_id, span.status
    return RawSpan(
        place=place,
        trace_id=hex_id(span.trace_id, 16, "traceId"),
        id=hex_id(span.span_id, 8, "spanId"),
        parent_id=hex_id(parent, 8, "parentSpanId") if any(parent) else None,
        name=_text(span.name),
        start_ns=span.start_time_unix_nano,
        end_ns=span.end_time_unix_nano,
        attributes=_attributes(span.attributes),
        events=[(_text(event.name), _attributes(event.attributes)) for event in bounded(span.events)],
        resource=resource,
        error=_text(status.message) if status.code == trace_pb2.Status.STATUS_CODE_ERROR else None,
        dropped_attributes=span.dropped_attributes_count,
    )


def _as_json(encoded: bytes) -> Any:
    if len(encoded) > _MAX_KEPT_SPAN_BYTES:
        return None
    try:
        return MessageToDict(trace_pb2.Span.FromString(encoded))
    except DecodeError:
        return None


def _text(raw: bytes) -> str:
    return raw.decode("utf-8", "replace")


def _attributes(pairs: Sequence[Any]) -> Attributes:
    return {_text(pair.key): _value(pair.value) for pair in bounded(pairs)}


def _value(wrapped: Any) -> Any:
    match wrapped.WhichOneof("value"):
        case "string_value":
            return _text(wrapped.string_value)
        case "int_value":
            return wrapped.int_value
        case "bool_value":
            return wrapped.bool_value
        case "double_value" if math.isfinite(wrapped.double_value):
            return wrapped.double_value
        case "array_value":
            return [_value(item) for item in bounded(wrapped.array_value.values)]
        case "kvlist_value":
            return _attributes(wrapped.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(wrapped.bytes_value).decode()
    return None
