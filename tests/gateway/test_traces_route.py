import gzip
import json

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tests.gateway.spans import TRACE, as_protobuf, chat, document, span, tool

BINARY, TEXT = "application/x-protobuf", "application/json"
both_encodings = pytest.mark.parametrize("kind", [BINARY, TEXT])


def encoded(otlp, kind):
    return as_protobuf(otlp) if kind == BINARY else json.dumps(otlp).encode()


async def export(gateway, body, kind, **headers):
    return await gateway.client.post("/v1/traces", data=body, headers={"Content-Type": kind, **headers})


async def partial_success(response, kind):
    assert (response.status, response.content_type) == (200, kind)
    if kind == BINARY:
        partial = ExportTraceServiceResponse.FromString(await response.read()).partial_success
        return partial.rejected_spans, partial.error_message
    partial = (await response.json()).get("partialSuccess", {})
    return int(partial.get("rejectedSpans", 0)), partial.get("errorMessage", "")


async def error_of(response, kind):
    assert response.content_type == kind
    return (
        Status.FromString(await response.read()).message
        if kind == BINARY
        else (await response.json())["message"]
    )


async def test_both_encodings_log_the_same(start_gateway):
    structured = [{"role": "assistant", "parts": [{"type": "text", "content": "hi"}]}]
    extra = {"gen_ai.output.messages": structured, "driftline.confidence": 0.5, "driftline.final": True}
    otlp = document(chat(1, tokens=7, extra=extra), tool(2, "t", "ok", status={"code": 2, "message": "no"}))
    logs = []
    for kind in (BINARY, TEXT):
        gateway = await start_gateway()
        response = await export(
            gateway, gzip.compress(encoded(otlp, kind)), kind, **{"Content-Encoding": "gzip"}
        )
        assert await partial_success(response, kind) == (0, "")
        logs.append(await gateway.logged())
    assert logs[0] == logs[1]
    assert [logs[0][0][key] for key in ("run_id", "output")] == [TRACE, "hi"]
    assert logs[0][0]["tokens"] == {"input": 0, "output": 7, "cache_read": 0, "cache_write": 0}
    assert logs[0][1]["tool"]["error"] == "no"


@both_encodings
async def test_an_empty_request_succeeds(gateway, kind):
    assert await partial_success(await export(gateway, b"" if kind == BINARY else b"{}", kind), kind) == (
        0,
        "",
    )


@both_encodings
async def test_a_bad_span_is_rejected_alone(gateway, kind):
    odd = chat(4, "d", extra={"driftline.agent_count": -1})
    otlp = document(chat(1, "a"), chat(2, "b", trace="abcd"), chat(3, "c") | {"spanId": "ab"}, odd)
    rejected, message = await partial_success(await export(gateway, encoded(otlp, kind), kind), kind)
    assert rejected == 2
    assert "span 2: traceId must be 16 bytes" in message
    assert "agent_count" in message
    *steps, notice = await gateway.logged()
    assert [turn["output"] for turn in steps] == ["a", "d"]
    assert (notice["run_id"], notice["system"], notice["lost_turns"]) == (TRACE, "shop", 1)
    assert len(await gateway.logged("dead-letters")) == 2


async def test_invalid_utf8_in_protobuf_is_repaired(gateway):
    body = as_protobuf(document(tool(1, "t", "caf__"), chat(2, "b"))).replace(b"caf__", b"caf\xc3 ")
    assert await partial_success(await export(gateway, body, BINARY), BINARY) == (0, "")
    assert (await gateway.logged())[0]["tool"]["result"] == "caf\ufffd "


@both_encodings
async def test_a_trace_without_models_logs_nothing(gateway, kind):
    embedding = {"gen_ai.operation.name": "embeddings", "gen_ai.request.model": "m"}
    otlp = document(
        span(1, {"http.method": "GET"}, parent=3), span(2, embedding, parent=3), span(3, parent=None)
    )
    assert await partial_success(await export(gateway, encoded(otlp, kind), kind), kind) == (0, "")
    assert await gateway.logged() == []
    assert b'outcome="ignored"' in gateway.exporter.render()


@both_encodings
async def test_missing_content_warns_with_the_setting_and_logs_it_once(gateway, kind, caplog):
    for number in (1, 2):
        response = await export(gateway, encoded(document(chat(number)), kind), kind)
        rejected, message = await partial_success(response, kind)
        assert (rejected, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT" in message) == (0, True)
    assert caplog.text.count("CAPTURE_MESSAGE_CONTENT") == 1


@both_encodings
async def test_errors_are_a_status_in_the_requests_encoding(gateway, kind):
    response = await export(gateway, b"\x0a\xff not otlp", kind)
    assert response.status == 400
    assert "not" in await error_of(response, kind)

    gateway.log.down = True
    response = await export(gateway, encoded(document(chat(1, "a")), kind), kind)
    assert (response.status, response.headers["Retry-After"]) == (503, "1")
    assert "unavailable" in await error_of(response, kind)


async def test_another_content_type_is_refused(gateway):
    response = await export(gateway, b"{}", "text/plain")
    assert response.status == 415
    assert BINARY in await error_of(response, TEXT)


async def test_a_run_can_be_the_conversation(start_gateway):
    gateway = await start_gateway(run_from="conversation")
    parent = span(9, {"gen_ai.conversation.id": "talk-1"}, parent=None, trace="b" * 32)
    spans = [
        chat(1, "a", extra={"session.id": "talk-1"}),
        chat(2, "b", parent=9, trace="b" * 32),
        chat(3, "c", trace="c" * 32),
    ]
    await export(gateway, encoded(document(*spans, parent), TEXT), TEXT)
    runs = {turn.get("output", "the root"): turn["run_id"] for turn in await gateway.logged()}
    assert runs == {"a": "talk-1", "b": "talk-1", "the root": "talk-1", "c": "c" * 32}


@both_encodings
async def test_a_span_with_endless_attributes_is_rejected_alone(gateway, kind, monkeypatch):
    monkeypatch.setattr("driftline.formats.spans.span.MAX_ENTRIES", 10)
    otlp = document(chat(1, "a", extra={f"key{n}": n for n in range(10)}), chat(2, "b"))
    rejected, message = await partial_success(await export(gateway, encoded(otlp, kind), kind), kind)
    assert (rejected, "over 10 attributes" in message, len(await gateway.logged())) == (1, True, 2)


def field(number, payload):
    size, prefix = len(payload), bytearray([number << 3 | 2])
    while size > 0x7F:
        prefix.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*prefix, size]) + payload


def with_spans(*spans):
    return field(1, field(2, b"".join(field(2, each) for each in spans)))


IDS = field(1, b"t" * 16) + field(2, b"s" * 8)
EMPTY_FIELDS = {
    "resources": field(1, b"") * 1100,
    "attributes spread over resources": field(1, field(1, field(1, b"") * 300)) * 7,
    "attributes spread over spans": with_spans(*[IDS + field(9, b"") * 500] * 5),
    "events spread over spans": with_spans(*[IDS + field(11, b"") * 200] * 5),
}


@pytest.mark.parametrize("where", EMPTY_FIELDS)
async def test_a_protobuf_of_countless_empty_fields_gets_413(gateway, where, monkeypatch):
    monkeypatch.setattr("driftline.formats.spans.from_protobuf.MAX_FIELDS", 1000)
    monkeypatch.setattr("driftline.formats.spans.from_protobuf.MAX_REQUEST_ENTRIES", 2000)
    response = await export(gateway, EMPTY_FIELDS[where], BINARY)
    assert response.status == 413
    assert "smaller batches" in await error_of(response, BINARY)
    as_large = as_protobuf(document(chat(1, "long " * 1000), chat(2, "b")))
    assert await partial_success(await export(gateway, as_large, BINARY), BINARY) == (0, "")
    assert len(await gateway.logged()) == 2


@pytest.mark.parametrize(
    "fields",
    [field(13, b"") * 1100, field(9, field(2, field(5, field(1, b"") * 1100)))],
    ids=["links", "values"],
)
async def test_a_span_of_countless_empty_fields_is_rejected_alone(gateway, fields, monkeypatch):
    monkeypatch.setattr("driftline.formats.spans.from_protobuf.MAX_FIELDS", 1000)
    body = with_spans(IDS + fields) + as_protobuf(document(chat(1, "a")))
    rejected, message = await partial_success(await export(gateway, body, BINARY), BINARY)
    assert (rejected, "over 1,000 fields" in message, len(await gateway.logged())) == (1, True, 1)
