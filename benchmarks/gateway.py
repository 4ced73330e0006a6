"""How much one gateway process takes, each reply coming after Kafka's acknowledgement.

python -m benchmarks.gateway [--kafka HOST:PORT] [--seconds 10]

Without --kafka it starts a broker of its own. No processor runs. The sender and the broker share the
machine, so the rate for each second of the gateway's own CPU is printed too.
"""

import argparse
import asyncio
import contextlib
import io
import json
import os
import tempfile
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import psutil
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from deploy.stack import KafkaCluster, Service

POLICY = """
systems:
  redacted: {privacy: {redact: [emails, keys]}}
  textless: {privacy: {keep_text: false}}
"""
BATCH = 500
LARGE_BATCH = 25_000


@dataclass(frozen=True)
class Load:
    name: str
    path: str
    body: bytes
    items: int
    senders: int = 4


def output(step: int) -> str:
    claim = "The order from ann@example.org ships this week. " + "The stock was checked. " * 36
    belief = {"claim": claim, "stance": "support", "confidence": 0.5, "evidence_ids": [f"e{step}"]}
    return json.dumps({"step": step, **belief})


def turns(count: int, system: str = "plain") -> bytes:
    events = (
        {"run_id": f"{system}-{n % 100}", "system": system, "agent": f"agent-{n % 3}", "output": output(n)}
        for n in range(count)
    )
    return "\n".join(map(json.dumps, events)).encode()


def spans(count: int) -> bytes:
    request = ExportTraceServiceRequest()
    scope = request.resource_spans.add().scope_spans.add()
    for n in range(count):
        span = scope.spans.add(
            trace_id=(n % 100 + 1).to_bytes(16),
            span_id=os.urandom(8),
            parent_span_id=(1).to_bytes(8),
            start_time_unix_nano=time.time_ns() - 10**9,
            end_time_unix_nano=time.time_ns(),
        )
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.agent.name": f"agent-{n % 3}",
            "gen_ai.input.messages": message("user", "When does my order ship?"),
            "gen_ai.output.messages": message("assistant", output(n)),
        }
        for key, value in attributes.items():
            span.attributes.add(key=key).value.string_value = value
    return request.SerializeToString()


def message(role: str, text: str) -> str:
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


async def measure(gateway: Service, load: Load, seconds: float) -> str:
    process = psutil.Process(gateway.pid)
    taken, slowest_probe = 0, 0.0
    kind = "application/x-protobuf" if load.path == "/v1/traces" else "application/json"

    async with aiohttp.ClientSession(gateway.url, raise_for_status=True) as session:

        async def post() -> None:
            async with session.post(
                load.path, data=io.BytesIO(load.body), headers={"Content-Type": kind}
            ) as reply:
                answer = await reply.read()
            refused = answer if load.path == "/v1/traces" else json.loads(answer)["rejected"]
            if refused:
                raise SystemExit(f"{load.name}: the gateway answered {answer[:300]!r}")

        async def send() -> None:
            nonlocal taken
            while time.perf_counter() < deadline:
                await post()
                taken += load.items

        async def probe() -> None:
            nonlocal slowest_probe
            while (asked := time.perf_counter()) < deadline:
                async with session.get("/healthz"):
                    slowest_probe = max(slowest_probe, time.perf_counter() - asked)
                await asyncio.sleep(0.05)

        await post()
        started, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
        deadline = started + seconds
        await asyncio.gather(probe(), *(send() for _ in range(load.senders)))
    elapsed, cpu = time.perf_counter() - started, sum(process.cpu_times()[:2]) - cpu
    return f"| {load.name} | {taken / elapsed:,.0f} | {taken / cpu:,.0f} | {slowest_probe * 1000:,.0f} ms |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kafka", metavar="HOST:PORT", help="a broker for tests: its topics are left behind")
    parser.add_argument("--seconds", type=float, default=10, help="for each load")
    arguments = parser.parse_args()
    loads = [
        Load(f"Turns, {BATCH} a request", "/v1/turns", turns(BATCH), BATCH),
        Load("The same, redacted", "/v1/turns", turns(BATCH, "redacted"), BATCH),
        Load("The same, keeping no text", "/v1/turns", turns(BATCH, "textless"), BATCH),
        Load("Turns, one a request", "/v1/turns", turns(1), 1, senders=64),
        Load(f"Turns, {LARGE_BATCH:,} a request", "/v1/turns", turns(LARGE_BATCH), LARGE_BATCH, senders=1),
        Load(f"Spans in protobuf, {BATCH} a request", "/v1/traces", spans(BATCH), BATCH),
    ]
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (policy := directory / "policy.yaml").write_text(POLICY)
        if (address := arguments.kafka) is None:
            cluster = KafkaCluster(directory / "kafka").start()
            stack.callback(cluster.kill)
            address = cluster.address
        options = ["--kafka", address, "--topic-prefix", f"bench-{uuid.uuid4().hex[:8]}", "--policy", policy]
        gateway = stack.enter_context(Service("gateway", *options))
        print("| Load (1 kB of output each) | A second | A second of the gateway's CPU | Slowest /healthz |")
        print("| --- | --- | --- | --- |")
        for load in loads:
            print(asyncio.run(measure(gateway, load, arguments.seconds)), flush=True)


if __name__ == "__main__":
    main()
