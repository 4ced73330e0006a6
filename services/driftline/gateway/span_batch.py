"""One OTLP request of traces or logs, or some of a Collector's records, and the reply to it."""

import itertools
from collections.abc import Iterator
from typing import Any

import msgspec
import orjson
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from driftline.events.parsing import InvalidTurnError, load_json
from driftline.events.policy import Policy
from driftline.formats.spans.from_json import spans_from_json
from driftline.formats.spans.from_protobuf import TooManyFieldsError, spans_from_protobuf
from driftline.formats.spans.mapping import Mapped, Mapper
from driftline.formats.spans.span import BadSpan, NotOtlpError, RawSpan
from driftline.gateway.batch import PendingWrites
from driftline.gateway.refusal import RefusedError
from driftline.gateway.turns import MAX_ITEMS, as_bytes, as_utf8
from driftline.gateway.weight import LIGHT_BYTES, check_document, is_heavy, too_heavy
from driftline.log.base import Record

_REASONS_IN_REPLY = 5


class SpanBatch:
    def __init__(self, policy: Policy, mapper: Mapper, logs: bool = False) -> None:
        self.batch = PendingWrites(policy)
        self._mapper = mapper
        self._logs = logs
        self._item = "log record" if logs else "span"
        self._reasons: list[str] = []
        self._refused: list[BadSpan] = []
        self._warnings: dict[str, None] = {}
        self.advice: list[str] = []

    def take_request(self, body: bytes, binary: bool) -> None:
        """Raises RefusedError."""
        self._take(self._decode(body, binary, ""))

    def take_records(self, topic: str, records: list[Record]) -> None:
        """They are mapped together, so that a step meets its parent from another record."""
        spans = []
        for record in records:
            body, place = record.value or b"", f"{topic} {record.partition}:{record.offset}"
            try:
                spans += self._decode(body, not body.startswith(b"{"), f"{place}, ")
            except RefusedError as error:
                refusal = InvalidTurnError("too_large" if error.status == 413 else "invalid_turn", str(error))
                self.batch.reject(body, refusal, place, searchable=False)
        self._take(spans)

    def reply(self, binary: bool) -> bytes:
        """Zero rejected spans with a message is how OTLP words a warning."""
        rejected = len(self._reasons)
        message = "; ".join([*[*self._reasons, *self._warnings][:_REASONS_IN_REPLY], *self.advice])
        if not binary:
            partial = {
                f"rejected{'LogRecords' if self._logs else 'Spans'}": str(rejected),
                "errorMessage": message,
            }
            return orjson.dumps({"partialSuccess": partial} if message else {})
        # The reply for logs has the same fields under the same numbers.
        response = ExportTraceServiceResponse()
        if message:
            response.partial_success.rejected_spans = rejected
            response.partial_success.error_message = message
        return response.SerializeToString()

    def _decode(self, body: bytes, binary: bool, prefix: str) -> list[RawSpan]:
        try:
            decoded = list(itertools.islice(_spans(body, binary, self._logs), MAX_ITEMS + 1))
        except (InvalidTurnError, NotOtlpError) as error:
            raise RefusedError(400, str(error)) from None
        except TooManyFieldsError as error:
            raise RefusedError(413, str(error)) from None
        if len(decoded) > MAX_ITEMS:
            raise RefusedError(413, f"the body has over {MAX_ITEMS:,} {self._item}s: send smaller batches")
        spans = [span for span in decoded if isinstance(span, RawSpan)]
        if len(body) > LIGHT_BYTES and any(map(is_heavy, map(_content, spans))) and is_heavy(body):
            raise RefusedError(413, too_heavy(self._item))
        for span in decoded:
            if isinstance(span, BadSpan):
                self._refused.append(span)
                self._reject(
                    span.source,
                    InvalidTurnError("invalid_turn", span.reason),
                    f"{prefix}{self._item} {span.place}",
                )
        return spans

    def _take(self, spans: list[RawSpan]) -> None:
        batch = self.batch
        for mapped in self._mapper.map(spans):
            taken = len(batch.entries)
            try:
                self._add(mapped)
            except InvalidTurnError as error:
                del batch.entries[taken:]
                span = mapped.span
                source = {"traceId": span.trace_id, "spanId": span.id, "attributes": span.attributes}
                self._reject(source, error, f"{self._item} {span.place} ({span.id})")
                self._refused.append(BadSpan(span.place, error.reason, None, span.trace_id))
        for notice in self._mapper.losses(self._refused):
            batch.add(notice)

    def _add(self, mapped: Mapped) -> None:
        if mapped.problem is not None:
            raise InvalidTurnError("internal", mapped.problem)
        for event in mapped.events:
            for warning in self.batch.add(event):
                self._warnings[warning] = None
        counts = self.batch.counts
        counts["accepted" if mapped.events else "ignored"] += 1
        if (advice := mapped.advice) is not None:
            self.advice += [] if advice in self.advice else [advice]
            counts["dropped_attributes" if mapped.blind == "dropped" else "no_content"] += 1

    def _reject(self, source: Any, error: InvalidTurnError, place: str) -> None:
        reason = self.batch.reject(as_bytes(source), error, place, searchable=False)
        self._reasons.append(f"{place}: {reason}")


def _content(span: RawSpan) -> bytes:
    return as_bytes([span.attributes, span.events])


def _spans(body: bytes, binary: bool, logs: bool) -> Iterator[RawSpan | BadSpan]:
    if binary:
        return spans_from_protobuf(body, logs)
    check_document(body := as_utf8(body))
    try:
        # It keeps a long integer whole, which spares the search for one among all the times.
        document = msgspec.json.decode(body or b"{}")
    except (ValueError, RecursionError):
        document = load_json(body)
    return spans_from_json(document)
