"""Requests through a real `driftline serve`, until all that they caused is folded and saved."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx
import orjson
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from benchmarks.span_workloads import LOGS, Request, long_conversations
from benchmarks.speed.bench import Bench
from benchmarks.speed.builds import THIS_TREE, BenchError, Build
from benchmarks.speed.topics import fresh_topics, turn_ends, until_checkpointed
from benchmarks.speed.usage import Usage, folder_bytes, metered
from benchmarks.workloads import Event, belief_run
from deploy.stack.process import http
from driftline.log.base import Log
from driftline.log.connect import open_log

TURNS = "/v1/turns"
TURNS_QUIET_S = 1.5
"""The embedded log tidies up after a second of rest, which is part of the work."""
SPANS_QUIET_S = 4.5
"""Spans may wait for three reorder windows of 2 s, and nothing is written between the first and the last."""

_WARM_UP_RUN = "warm-up"


@dataclass
class Outcome:
    usage: Usage = field(default_factory=Usage)
    bytes_sent: int = 0
    disk_bytes: int = 0
    summaries: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The latest of each run."""


def turn_requests(events: Iterable[Event], size: int) -> list[Request]:
    lines, requests = (orjson.dumps(event) + b"\n" for event in events), []
    while body := b"".join(itertools.islice(lines, size)):
        requests.append(Request(TURNS, "json", body, spans=0))
    return requests


def span_warm_up() -> list[Request]:
    """What is loaded on first use belongs to start-up."""
    return list(long_conversations(1, 2, "protobuf", seed=_WARM_UP_RUN))


def check_reply(request: Request, status: int, reply: bytes) -> None:
    """OTLP answers a full success with an empty message."""
    if status != 200 or (
        orjson.loads(reply)["rejected"] if request.path == TURNS else _rejects(request, reply)
    ):
        raise BenchError(f"{request.path} answered {status}: {reply[:300]!r}")


def _rejects(request: Request, reply: bytes) -> bool:
    if request.encoding == "json":
        partial = orjson.loads(reply).get("partialSuccess", {})
        return any(int(count) for key, count in partial.items() if key.startswith("rejected"))
    # The reply to log records has the same fields.
    return bool(ExportTraceServiceResponse.FromString(reply).partial_success.rejected_spans)


def post(url: str, requests: Iterable[Request]) -> int:
    """One after the other, on one connection. Returns the bytes sent."""
    sent = 0
    with httpx.Client(base_url=url, timeout=120, trust_env=False, verify=False) as client:
        for request in requests:
            headers = {"Content-Type": request.content_type}
            reply = client.post(request.path, content=request.body, headers=headers)
            check_reply(request, reply.status_code, reply.content)
            sent += len(request.body)
    return sent


async def on_embedded_log(bench: Bench, build: Build, requests: Sequence[Request], data: Path) -> Outcome:
    outcome = await _serve(bench, build, requests, ["--data", data], open_log(data, read_only=True))
    outcome.disk_bytes = folder_bytes(data)
    return outcome


async def through_server(
    bench: Bench, build: Build, requests: Sequence[Request], kafka: bool = False
) -> Outcome:
    if not kafka:
        with bench.scratch() as data:
            return await on_embedded_log(bench, build, requests, data)
    async with fresh_topics(bench) as topics:
        outcome = await _serve(bench, build, requests, topics.options, contextlib.nullcontext(topics.log))
        outcome.disk_bytes = topics.disk_bytes()
        return outcome


async def _serve(
    bench: Bench,
    build: Build,
    requests: Sequence[Request],
    options: Sequence[object],
    opening: contextlib.AbstractAsyncContextManager[Log],
) -> Outcome:
    of_turns = requests[0].path == TURNS
    first_turns = itertools.islice(belief_run(_WARM_UP_RUN, drifts=False), 3)
    with build.service("serve", *options, directory=bench.directory) as server:
        if build != THIS_TREE and any(each.path == LOGS for each in requests) and not _takes_logs(server.url):
            bench.note(f"{build.name} takes no log records, so it is spared them.")
            requests = [request for request in requests if request.path != LOGS]
        async with opening as log:
            await asyncio.to_thread(
                post, server.url, turn_requests(first_turns, 3) if of_turns else span_warm_up()
            )
            await until_checkpointed(log)
            with metered(server.pid) as usage:
                sent = await asyncio.to_thread(post, server.url, requests)
                await _until_quiet(log, TURNS_QUIET_S if of_turns else SPANS_QUIET_S)
            return Outcome(usage, sent, summaries={each["run_id"]: each async for each in _summaries(log)})


def _takes_logs(url: str) -> bool:
    return http.post(url + LOGS, json={}).status_code not in (404, 405)


async def _until_quiet(log: Log, quiet_s: float) -> None:
    """The processor's timers append to the turns too, and release what was waiting."""
    ends, moved_at = None, time.perf_counter()
    while (now := await turn_ends(log)) != ends or time.perf_counter() - moved_at < quiet_s:
        if now != ends:
            await until_checkpointed(log)
            ends, moved_at = now, time.perf_counter()
        await asyncio.sleep(0.1)


async def _summaries(log: Log) -> AsyncIterator[dict[str, Any]]:
    for partition in range(log.partitions):
        async for records in log.read("runs", partition):
            for record in records:
                if record.value:
                    yield orjson.loads(record.value)
