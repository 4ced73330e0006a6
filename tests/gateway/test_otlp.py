"""Log records and gRPC, beside the traces route."""

import asyncio
import json

import grpc
import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

from deploy.stack.process import free_port
from driftline.errors import DriftlineError
from driftline.events.policy import Policy
from driftline.exporter.collector import Exporter
from driftline.gateway.access import Access, protect
from driftline.gateway.routes import GatewaySettings, mount_gateway
from tests.gateway.conftest import GatedLog, Gateway
from tests.gateway.spans import as_protobuf, chat, document, log, logged_loop
from tests.support import Service, wait_until

METHODS = {
    "traces": "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
    "logs": "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
}
TOKEN = {"authorization": "Bearer write"}
ANSWER = document(log(1, "gen_ai.choice", {"message": {"content": "Ask ada@example.com."}}, at=1))
BODIES = {"traces": as_protobuf(document(chat(1, "Ask ada@example.com."))), "logs": as_protobuf(ANSWER)}


async def start(directory, port, access):
    policy = Policy({"privacy": {"patterns": ["[a-z]+@example[.]com"]}})
    app, turns, exporter = web.Application(), GatedLog(directory), Exporter(policy)
    protect(app, access)
    mount_gateway(app, turns, lambda: policy, exporter, GatewaySettings(20_000, grpc_port=port))
    gateway = Gateway(TestClient(TestServer(app)), turns, exporter)
    try:
        await gateway.client.server.start_server(auto_decompress=False)
    except DriftlineError:
        await gateway.client.close()
        await turns.close()
        raise
    gateway.port = port
    return gateway


@pytest.fixture
async def guarded(tmp_path):
    gateway = await start(tmp_path, free_port(), Access(write_token="write", read_token="read"))
    yield gateway
    await gateway.client.close()
    await gateway.log.close()


async def call(gateway, signal, body, metadata=TOKEN, **options):
    """The status, and the reply or the reason."""
    async with grpc.aio.insecure_channel(
        f"127.0.0.1:{gateway.port}", [("grpc.enable_http_proxy", 0)]
    ) as channel:
        try:
            return "OK", await channel.unary_unary(METHODS[signal])(
                body, metadata=tuple(metadata.items()), **options
            )
        except grpc.aio.AioRpcError as error:
            return error.code().name, error.details()


async def post(gateway, body, kind="application/x-protobuf", headers=TOKEN):
    return await gateway.client.post("/v1/logs", data=body, headers={"Content-Type": kind, **headers})


async def test_every_way_in_logs_the_same_redacted_record(guarded):
    assert (await post(guarded, BODIES["logs"])).status == 200
    assert (await post(guarded, json.dumps(ANSWER), "application/json")).status == 200
    assert await call(guarded, "logs", BODIES["logs"], compression=grpc.Compression.Gzip) == ("OK", b"")
    assert await call(guarded, "traces", BODIES["traces"]) == ("OK", b"")
    *records, step = await guarded.logged()
    assert records == [records[0]] * 3
    assert records[0]["output"] == step["output"]
    assert step["output"].startswith("Ask ") and "ada@" not in step["output"]


async def test_other_logs_are_ignored_and_content_without_a_span_is_rejected(guarded):
    plain = {"observedTimeUnixNano": "1", "body": {"stringValue": "listening"}}
    otlp = document(plain, log(1, "gen_ai.choice", at=1, trace=""))
    reply = ExportLogsServiceResponse.FromString(await (await post(guarded, as_protobuf(otlp))).read())
    assert reply.partial_success.rejected_log_records == 1
    assert reply.partial_success.error_message.startswith("log record 2: traceId")
    reply = await (await post(guarded, json.dumps(otlp), "application/json")).json()
    assert (reply["partialSuccess"]["rejectedLogRecords"], await guarded.logged()) == ("1", [])


async def test_logs_have_the_token_and_the_limit_of_traces(guarded):
    refused = await post(guarded, json.dumps(ANSWER), "application/json", headers={})
    assert (refused.status, (await refused.json())["code"]) == (401, 16)
    assert (await post(guarded, bytes(20_001))).status == 413


async def test_a_slow_body_gets_a_status_that_senders_retry(guarded, monkeypatch):
    monkeypatch.setattr("driftline.gateway.body.READ_TIMEOUT_S", 0.01)

    async def stalling():
        yield b"{"
        await asyncio.Event().wait()

    response = await post(guarded, stalling(), "application/json")
    assert (response.status, response.headers["Retry-After"]) == (503, "1")
    response.close()


@pytest.mark.parametrize("signal", METHODS)
async def test_what_grpc_refuses(guarded, signal):
    body, large = BODIES[signal], as_protobuf(document(chat(1, "a" * 30_000)))
    statuses = [
        await call(guarded, signal, body, {}),
        await call(guarded, signal, body, {"authorization": "Bearer read"}),
        await call(guarded, signal, b"\xff"),
        await call(guarded, signal, large),
        await call(guarded, signal, large, compression=grpc.Compression.Gzip),
    ]
    guarded.log.down = True
    statuses.append(await call(guarded, signal, body))
    assert [status for status, _ in statuses] == [
        "UNAUTHENTICATED",
        "PERMISSION_DENIED",
        "INVALID_ARGUMENT",
        "RESOURCE_EXHAUSTED",
        "RESOURCE_EXHAUSTED",
        "UNAVAILABLE",
    ]
    assert await guarded.logged() == []


async def test_a_grpc_port_that_is_taken_is_an_error(guarded, tmp_path):
    with pytest.raises(DriftlineError, match="choose another --grpc-port"):
        await start(tmp_path / "second", guarded.port, Access())


def test_a_loop_sent_as_logs_over_grpc_is_found_on_kafka(kafka, prefix):
    port, (spans, records) = free_port(), logged_loop()
    with Service("serve", "--kafka", kafka, "--topic-prefix", prefix, "--grpc-port", port) as server:
        with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
            for signal, items in (("logs", records), ("traces", spans)):
                channel.unary_unary(METHODS[signal])(as_protobuf(document(*items)))
        path = f"/v1/runs/{spans[0]['traceId']}"
        summary = wait_until(lambda: (found := server.get(path).json()).get("final") and found)
    assert ([each["kind"] for each in summary["findings"]], summary["turns"], summary["tokens"]) == (
        ["loop"],
        6,
        60,
    )
