"""How much one gateway process takes, each reply coming after Kafka's acknowledgement. No processor runs."""

import asyncio
import contextlib
import io
import itertools
import json
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import aiohttp

from benchmarks.span_workloads import Request, batched, real_requests
from benchmarks.speed.bench import Bench, Figures
from benchmarks.speed.builds import Build
from benchmarks.speed.server import check_reply, turn_requests
from benchmarks.speed.usage import metered
from benchmarks.workloads import Event, real_traces
from deploy.stack import Service

_POLICY = """
systems:
  redacted: {privacy: {redact: [emails, keys]}}
  textless: {privacy: {keep_text: false}}
"""
_SYSTEMS = {"plain": "plain", "redacted": "redacted", "textless": "keeping no text"}
_BATCH = 500
_SECONDS = 2
_RATE = "A CPU second"


@dataclass(frozen=True)
class Load:
    name: str
    requests: list[Request]
    """Sent round and round."""
    senders: int = 4
    headline: bool = False
    uneven: bool = False
    """Its requests differ in cost, so each build must take whole rounds of them."""


def _generated(count: int) -> list[Event]:
    """With 1 kB of output, and an address in each."""
    claim = "The order from ann{}@example.org ships this week. " + "The stock was checked. " * 36
    beliefs = (
        {
            "step": n,
            "claim": claim.format(n),
            "stance": "support",
            "confidence": 0.5,
            "evidence_ids": [f"e{n}"],
        }
        for n in range(count)
    )
    return [
        {"run_id": f"run-{n % 100}", "agent": f"agent-{n % 3}", "output": json.dumps(belief)}
        for n, belief in enumerate(beliefs)
    ]


def _span_loads(bench: Bench) -> Iterator[Load]:
    if bench.has_corpus("cases/spans"):
        spans = (request for request in real_requests(bench.sized(20), "protobuf") if request.spans)
        yield Load("Real spans in protobuf", list(batched(spans, _BATCH)))


def _turn_loads(bench: Bench) -> Iterator[Load]:
    generated = _generated(bench.sized(25_000))
    # First, since the gateway reads the topic's latest turns to learn these runs' systems.
    yield Load("Turns of 1 kB, one a request, naming no system", turn_requests(generated, 1), senders=64)
    turns = {"Real turns": list(real_traces(1))} if bench.has_corpus("traces") else {}
    for name, events in (turns | {"Turns of 1 kB": generated}).items():
        for system, how in _SYSTEMS.items():
            requests = turn_requests(({**event, "system": system} for event in events), _BATCH)
            yield Load(
                f"{name} at the gateway, {how}", requests, headline=system == "redacted", uneven=name in turns
            )
    plain = [{**event, "system": "plain"} for event in generated]
    yield Load("Turns of 1 kB, one a request", turn_requests(plain, 1), senders=64)
    yield Load(f"Turns of 1 kB, {len(generated):,} a request", turn_requests(plain, len(plain)), 1)


def alone(bench: Bench) -> None:
    bench.note(f"A request has {_BATCH} turns or spans, unless the row says otherwise.")
    _measure(bench, _span_loads(bench))
    (policy := bench.directory / "gateway-policy.yaml").write_text(_POLICY)
    _measure(bench, _turn_loads(bench), "--policy", str(policy))


def _measure(bench: Bench, loads: Iterable[Load], *flags: str) -> None:
    with contextlib.ExitStack() as stack:
        gateways = {}
        for build in bench.builds:
            kafka = ["--kafka", bench.kafka.address, "--topic-prefix", f"bench-{uuid.uuid4().hex[:8]}"]
            service = build.service("gateway", *kafka, *flags, directory=bench.directory)
            gateways[build] = stack.enter_context(service)
        for load in loads:
            trial = partial(_trial, gateways, load, _SECONDS * bench.scale)
            bench.measure(load.name, trial, [_RATE] if load.headline else [])


async def _trial(gateways: Mapping[Build, Service], load: Load, seconds: float, build: Build) -> Figures:
    taken, slowest_probe, sent = 0, 0.0, 0
    requests = itertools.cycle(load.requests)

    async with aiohttp.ClientSession(gateways[build].url) as session:

        async def post(request: Request) -> int:
            headers = {"Content-Type": request.content_type}
            async with session.post(request.path, data=io.BytesIO(request.body), headers=headers) as reply:
                check_reply(request, reply.status, await reply.read())
            return request.spans or request.body.count(b"\n")

        async def send() -> None:
            nonlocal taken, sent
            while time.perf_counter() < deadline or (load.uneven and sent % len(load.requests)) or not sent:
                sent += 1
                count = await post(next(requests))
                taken += count

        async def probe() -> None:
            nonlocal slowest_probe
            while True:
                asked = time.perf_counter()
                async with session.get("/healthz"):
                    slowest_probe = max(slowest_probe, time.perf_counter() - asked)
                await asyncio.sleep(0.05)

        await post(load.requests[0])
        with metered(gateways[build].pid) as usage:
            deadline = time.perf_counter() + seconds
            probing = asyncio.create_task(probe())
            await asyncio.gather(*(send() for _ in range(load.senders)))
            probing.cancel()
    return {
        _RATE: taken / usage.cpu_s,
        "A second": taken / usage.seconds,
        "Slowest /healthz, ms": 1000 * slowest_probe,
    }
