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
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from driftline.errors import DriftlineError
from driftline.formats.spans.memo import Memo
from driftline.formats.spans.span import (
    Attributes,
    BadSpan,
    NotOtlpError,
    RawSpan,
    Resource,
    bounded,
    hex_id,
    log_record,
)
from driftline.formats.spans.wire import count_fields

MAX_FIELDS = 500_000
MAX_REQUEST_ENTRIES = 2_000_000

_MAX_KEPT_SPAN_BYTES = 200_000
_MAX_KEPT_BYTES = 2_000_000
# Decoded, an event takes as much memory as this many attributes.
_EVENT_ENTRIES = 4
_SHORT_BYTES = 160
_PARSED_APART = {
    *(
        "ResourceSpans.resource",
        "ScopeSpans.scope",
        "ScopeSpans.spans",
        "Span.attributes",
        "Event.attributes",
    ),
    *("ResourceLogs.resource", "ScopeLogs.scope", "ScopeLogs.log_records", "LogRecord.attributes"),
    "Resource.attributes",
}
_REQUESTS = (trace_pb2.TracesData, logs_pb2.LogsData)
_FAILED = trace_pb2.Status.STATUS_CODE_ERROR

_resources = Memo[bytes, tuple[Resource, int]]()
_scope_names = Memo[bytes, str]()
_short_pairs = Memo[bytes, tuple[str, Any]]()

_Field = descriptor_pb2.FieldDescriptorProto


class TooManyFieldsError(DriftlineError):
    def __init__(self) -> None:
        super().__init__("the body has too many fields: send smaller batches")


def spans_from_protobuf(body: bytes, logs: bool = False) -> Iterator[RawSpan | BadSpan]:
    """`body` is an ExportTraceServiceRequest, or with `logs` an ExportLogsServiceRequest.

    Raises NotOtlpError or TooManyFieldsError.
    """
    decoder, place = _Decoder(), 0
    item_type, read = (logs_pb2.LogRecord, decoder.log) if logs else (trace_pb2.Span, decoder.span)
    try:
        request = decoder.parse(logs_pb2.LogsData if logs else trace_pb2.TracesData, body)
    except DecodeError:
        request_name = f"Export{'Logs' if logs else 'Trace'}ServiceRequest"
        raise NotOtlpError(f"the body is not an OTLP {request_name} in protobuf") from None
    except ValueError:
        raise TooManyFieldsError from None
    for group in (request.resource_logs if logs else request.resource_spans)[:]:
        try:
            resource = decoder.resource(group.resource)
        except (DecodeError, ValueError) as error:
            raise NotOtlpError(f"a resource: {error}") from None
        for scope in (group.scope_logs if logs else group.scope_spans)[:]:
            scope_name = decoder.scope_name(scope.scope)
            for encoded in (scope.log_records if logs else scope.spans)[:]:
                place += 1
                parsed = None
                try:
                    span = read(place, parsed := decoder.parse(item_type, encoded))
                except DecodeError:
                    yield BadSpan(place, "it is damaged or nested too deeply", None)
                except ValueError as error:
                    trace_id = None if parsed is None else parsed.trace_id.hex()
                    yield BadSpan(place, str(error), decoder.as_json(item_type, encoded), trace_id)
                else:
                    span.resource, span.scope = resource, scope_name
                    yield span


@cache
def _lenient_pool() -> Any:
    """OTLP's messages, with every string and each part of a request declared as bytes.

    The stock classes refuse a whole request for one bad byte in one string, which a model's output that was
    cut in the middle of a character has. This way text is repaired and a damaged span costs only itself.
    A part that has come before is known by its bytes, and is not parsed again.
    """
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, trace_pb2, logs_pb2):
        file = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        for message in (each for top in file.message_type for each in (top, *top.nested_type)):
            for field in message.field:
                if field.type == _Field.TYPE_STRING or f"{message.name}.{field.name}" in _PARSED_APART:
                    field.type = _Field.TYPE_BYTES
                    field.ClearField("type_name")
        pool.AddSerializedFile(file.SerializeToString())
    return pool


@cache
def _lenient(stock_type: Any) -> Any:
    descriptor = _lenient_pool().FindMessageTypeByName(stock_type.DESCRIPTOR.full_name)
    return message_factory.GetMessageClass(descriptor)


class _Decoder:
    """Counts what it builds, since a request may spread its entries over any number of spans.

    It takes a repeated field as a slice, which costs far less than to iterate over it.
    """

    def __init__(self) -> None:
        self._free_entries = MAX_REQUEST_ENTRIES
        self._free_kept_bytes = _MAX_KEPT_BYTES

    def parse(self, stock_type: Any, encoded: bytes) -> Any:
        message_type = _lenient(stock_type)
        # No field is shorter than 2 bytes.
        if len(encoded) > 2 * MAX_FIELDS:
            # A request's spans count one each, and a span counts with all that is in it.
            counted = message_type if stock_type in _REQUESTS else stock_type
            self._spend(fields := count_fields(counted.DESCRIPTOR, encoded, MAX_FIELDS + 1))
            if fields > MAX_FIELDS:
                raise ValueError(f"it has over {MAX_FIELDS:,} fields")
        return message_type.FromString(encoded)

    def resource(self, encoded: bytes) -> Resource:
        if (known := _resources.get(encoded)) is not None:
            self._spend(known[1])
            return known[0]
        free = self._free_entries
        resource = Resource(self.attributes(self.parse(resource_pb2.Resource, encoded).attributes))
        _resources.keep(encoded, (resource, free - self._free_entries), len(encoded))
        return resource

    def scope_name(self, encoded: bytes) -> str:
        if (known := _scope_names.get(encoded)) is not None:
            return known
        try:
            name = _text(self.parse(common_pb2.InstrumentationScope, encoded).name)
        except (DecodeError, ValueError):
            name = ""
        return _scope_names.keep(encoded, name, len(encoded))

    def log(self, place: int, record: Any) -> RawSpan:
        return log_record(
            place,
            lambda: (hex_id(record.trace_id, 16, "traceId"), hex_id(record.span_id, 8, "spanId")),
            record.time_unix_nano or record.observed_time_unix_nano,
            _text(record.event_name),
            self._value(record.body),
            self.attributes(record.attributes),
        )

    def span(self, place: int, span: Any) -> RawSpan:
        parent, status, events = span.parent_span_id, span.status, span.events
        return RawSpan(
            place=place,
            trace_id=hex_id(span.trace_id, 16, "traceId"),
            id=hex_id(span.span_id, 8, "spanId"),
            parent_id=hex_id(parent, 8, "parentSpanId") if any(parent) else None,
            name=_text(span.name),
            start_ns=span.start_time_unix_nano,
            end_ns=span.end_time_unix_nano,
            attributes=self.attributes(span.attributes),
            events=self._events(events) if events else [],
            error=_text(status.message) if status.code == _FAILED else None,
            dropped_attributes=span.dropped_attributes_count,
        )

    def as_json(self, stock_type: Any, encoded: bytes) -> Any:
        """For a dead letter."""
        if len(encoded) > min(_MAX_KEPT_SPAN_BYTES, self._free_kept_bytes):
            return None
        self._free_kept_bytes -= len(encoded)
        try:
            return MessageToDict(stock_type.FromString(encoded))
        except DecodeError:
            return None

    def attributes(self, pairs: Sequence[bytes]) -> Attributes:
        known = _short_pairs.get
        return dict(
            [(len(each) <= _SHORT_BYTES and known(each)) or self._pair(each) for each in self._counted(pairs)]
        )

    def _pair(self, encoded: bytes) -> tuple[str, Any]:
        parsed = _lenient(common_pb2.KeyValue).FromString(encoded)
        pair = _text(parsed.key), self._value(parsed.value)
        # Lists and objects count against each request that has them.
        if len(encoded) <= _SHORT_BYTES and not isinstance(pair[1], (list, dict)):
            _short_pairs.keep(encoded, pair, len(encoded))
        return pair

    def _events(self, events: Sequence[Any]) -> list[tuple[str, Attributes]]:
        return [
            (_text(event.name), self.attributes(pairs))
            for event in self._counted(events, _EVENT_ENTRIES)
            if (pairs := event.attributes)
        ]

    def _value(self, wrapped: Any) -> Any:
        if text := wrapped.string_value:
            return text.decode("utf-8", "replace")
        match wrapped.WhichOneof("value"):
            case "string_value":
                return ""
            case "int_value":
                return wrapped.int_value
            case "bool_value":
                return wrapped.bool_value
            case "double_value" if math.isfinite(wrapped.double_value):
                return wrapped.double_value
            case "array_value":
                return [self._value(item) for item in self._counted(wrapped.array_value.values)]
            case "kvlist_value":
                pairs = self._counted(wrapped.kvlist_value.values)
                return {_text(pair.key): self._value(pair.value) for pair in pairs}
            case "bytes_value":
                return base64.b64encode(wrapped.bytes_value).decode()
        return None

    def _counted(self, entries: Sequence[Any], weight: int = 1) -> Sequence[Any]:
        self._spend(weight * len(bounded(entries)))
        return entries[:]

    def _spend(self, entries: int) -> None:
        self._free_entries -= entries
        if self._free_entries < 0:
            raise TooManyFieldsError


def _text(raw: bytes) -> str:
    return raw.decode("utf-8", "replace")
