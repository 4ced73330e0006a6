"""Spans that are repeated, reordered, cut or huge, sent to a running server."""

import asyncio
import gzip
import hashlib
import itertools
import json
import uuid

import httpx
import psutil
import pytest
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from driftline.log.connect import open_log
from tests.gateway.spans import TRACE, answer, chat, confidence, document, invocation, span, tool
from tests.support import Service, wait_until
from tests.support.command import invoke


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("server")
    (directory / "policy.yaml").write_text("systems: {strict: {contract: belief}}")
    with Service("serve", "--data", "data", "--policy", "policy.yaml", directory=directory) as running:
        yield running


@pytest.fixture
def run_id():
    return uuid.uuid4().hex


def export(server, run_id, *spans, **options):
    body = json.dumps(document(*spans, **options)).replace(TRACE, run_id)
    headers = {"Content-Type": "application/json"}
    return httpx.post(f"{server.url}/v1/traces", content=body, headers=headers, timeout=60, trust_env=False)


def summary_with(server, run_id, **expected):
    def matching():
        summary = server.get(f"/v1/runs/{run_id}").json()
        return expected.items() <= summary.items() and summary

    return wait_until(matching, what=lambda: f"{expected} in {server.get(f'/v1/runs/{run_id}').text}")


def audit(server, run_id, *options):
    result = invoke("audit", "--data", server.directory / "data", "--run", run_id, *options)
    assert result.exit_code == 0, result.error or result.output
    return result.stdout


def tracer_for(server, monkeypatch, service, **limits):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"{server.url}/v1/traces")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    provider = TracerProvider(resource=Resource({"service.name": service}), span_limits=SpanLimits(**limits))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(compression=Compression.Gzip)))
    return provider, provider.get_tracer("test")


def test_a_span_sent_six_times_across_a_restart_is_one_call(server, run_id):
    for attempt in range(6):
        if attempt == 3:
            server.restart()
        assert export(server, run_id, tool(1, "tail_log", "empty", arguments={"job": 7})).is_success
    summary = summary_with(server, run_id, turns=1, duplicates=5)
    assert (summary["tool_calls"], summary["retry_ratio"], summary["findings"]) == (1, 0, [])
    audit(server, run_id, "--verify")


def test_a_parent_does_not_double_its_childrens_tokens(server):
    spans = [
        chat(1, "a", parent=3, tokens=100),
        chat(2, "b", parent=3, tokens=150),
        invocation(3, "buyer", "b", parent=None, start=0.1, tokens=250),
    ]
    orders = {uuid.uuid4().hex: order for order in itertools.permutations(spans)}
    for run_id, order in orders.items():
        for each in order:
            export(server, run_id, each)
    for run_id in orders:
        summary_with(server, run_id, tokens=250, turns=2, agents=["buyer"], final=True, late=0)


def test_steps_under_a_missing_root_are_ordered_and_a_straggler_is_late(server, run_id):
    for number, value in ((4, 0.9), (2, 0.5), (3, 0.7)):
        export(server, run_id, chat(number, confidence(value)))
    summary_with(server, run_id, turns=3)
    export(server, run_id, chat(1, confidence(0.1)))
    summary_with(server, run_id, turns=4, late=1)
    replayed = [
        json.loads(line) for line in audit(server, run_id, "--format", "json", "--signals").splitlines()
    ]
    assert [signals["confidence"] for signals in replayed] == [0.5, 0.7, 0.9, 0.1]
    audit(server, run_id, "--verify")


def test_a_span_that_lost_its_output_is_truncated_and_no_contract_failure(server, run_id):
    attributes = {"openinference.span.kind": "LLM", "llm.input_messages.0.message.content": "hi"}
    reply = export(server, run_id, span(1, attributes, droppedAttributesCount=10), service="strict").json()
    assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in reply["partialSuccess"]["errorMessage"]
    assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in server.log
    summary_with(server, run_id, turns=1, status="unmeasured", pf_rate=None, findings=[])
    assert server.metric("driftline_ingested_total", outcome="dropped_attributes") == 1
    wait_until(lambda: server.metric("driftline_blind_turns_total", reason="truncated"))


def test_the_real_sdks_attribute_limit(server, monkeypatch):
    provider, tracer = tracer_for(server, monkeypatch, "strict")
    with tracer.start_span("chat") as step:
        # In the middle, it is lost whether the SDK drops the oldest or the newest.
        step.set_attributes({f"llm.input_messages.{n}.message.role": "user" for n in range(140)})
        step.set_attribute("llm.output_messages.0.message.content", "not the contract")
        step.set_attributes({f"llm.input_messages.{n}.message.content": "hi" for n in range(140)})
    provider.shutdown()
    run_id = trace.format_trace_id(step.get_span_context().trace_id)
    summary_with(server, run_id, turns=1, status="unmeasured", findings=[])


def test_a_huge_result_is_clipped_and_marked(server, run_id):
    whole = "0123456789" * 300_000
    reply = export(
        server, run_id, tool(1, "ls", "a"), tool(2, "cat", whole), tool(3, "ls", "b"), service="strict"
    )
    assert reply.json() == {}
    summary_with(server, run_id, turns=3, tool_calls=3, findings=[])
    (clipped,) = [turn["clipped"] for turn in logged_turns(server, run_id) if "clipped" in turn]
    assert clipped == {
        "tool.result": {"length": 3_000_000, "sha256": hashlib.sha256(whole.encode()).hexdigest()}
    }


def logged_turns(server, run_id):
    async def read():
        async with open_log(server.directory / "data", read_only=True) as log:
            batches = log.read("turns", log.partition_for(run_id.encode()), key=run_id.encode())
            return [json.loads(record.value) async for records in batches for record in records]

    return asyncio.run(read())


def test_a_body_that_inflates_past_the_limit_gets_413_in_bounded_memory(server):
    process = psutil.Process(server.pid)
    before = process.memory_info().rss
    body = gzip.compress(bytes(2**24)) * 256
    headers = {"Content-Type": "application/x-protobuf", "Content-Encoding": "gzip"}
    response = httpx.post(
        f"{server.url}/v1/traces", content=body, headers=headers, timeout=60, trust_env=False
    )
    assert response.status_code == 413
    assert process.memory_info().rss - before < 2**27


def test_a_loop_through_the_real_exporter_is_found_while_its_root_is_open(server, monkeypatch):
    provider, tracer = tracer_for(server, monkeypatch, "support")
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "watcher"}
    with tracer.start_as_current_span("invoke_agent watcher", attributes=agent) as root:
        run_id = trace.format_trace_id(root.get_span_context().trace_id)
        for number in range(12):
            request = answer(None, [(f"c{number}", "tail_log", {"job": 7})])
            tracer.start_span(
                "chat", attributes={"gen_ai.operation.name": "chat", "gen_ai.output.messages": request}
            ).end()
            execution = {"name": "tail_log", "call.id": f"c{number}", "call.result": "empty"}
            attributes = {f"gen_ai.tool.{key}": value for key, value in execution.items()}
            tracer.start_span(
                "tool", attributes={"gen_ai.operation.name": "execute_tool", **attributes}
            ).end()
        provider.force_flush()
        summary = summary_with(server, run_id, turns=12, tool_calls=12, final=False, system="support")
        assert [finding["kind"] for finding in summary["findings"]] == ["loop"]
    provider.shutdown()
    summary_with(server, run_id, turns=12, final=True, agents=["watcher"])
