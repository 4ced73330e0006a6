"""POST /v1/turns and /v1/traces."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar, get_args

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler

from driftline.errors import DriftlineError
from driftline.events.policy import Policy
from driftline.exporter.collector import Exporter
from driftline.formats.spans.span import RunFrom
from driftline.gateway.batch import BatchWriter
from driftline.gateway.body import Capacity, read_body
from driftline.gateway.refusal import PROTOBUF, PROTOBUF_TYPES, RefusedError, refuse
from driftline.gateway.traces import Adviser, SpanBatch
from driftline.gateway.turns import take_turns
from driftline.log.base import Log, LogUnavailableError, Record, Stream
from driftline.log.settings import KafkaSettings

DEFAULT_MAX_REQUEST_MB = 32

# Up to this size a body takes a few milliseconds, less than handing it to a thread would.
_INLINE_BYTES = 128 * 1024
_FULL_REQUESTS_AT_ONCE = 4

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class GatewaySettings:
    max_request_bytes: int = DEFAULT_MAX_REQUEST_MB * 1024 * 1024
    run_from: RunFrom = "trace"
    collector_topic: str | None = None
    """A topic on `kafka` that an OpenTelemetry Collector writes spans to."""
    kafka: KafkaSettings | None = None


def mount_gateway(
    app: web.Application, log: Log, policy: Policy, exporter: Exporter, settings: GatewaySettings
) -> None:
    """Raises DriftlineError if the settings contradict one another."""
    if (topic := settings.collector_topic) is not None:
        if settings.kafka is None:
            raise DriftlineError("--collector-topic needs --kafka")
        if not re.fullmatch(r"[\w.-]{1,249}", topic, re.ASCII) or topic in map(
            settings.kafka.topic, get_args(Stream)
        ):
            raise DriftlineError(
                f"--collector-topic must name a topic of spans, such as otlp_spans, not {topic!r}"
            )
    gateway = _Gateway(log, policy, exporter, settings)
    app.router.add_post("/v1/turns", gateway.route("turns", gateway.post_turns))
    app.router.add_post("/v1/traces", gateway.route("traces", gateway.post_traces))
    app.cleanup_ctx.append(gateway.running)


class _Gateway:
    def __init__(self, log: Log, policy: Policy, exporter: Exporter, settings: GatewaySettings) -> None:
        self._writer = BatchWriter(log, exporter)
        self._policy = policy
        self._exporter = exporter
        self._settings = settings
        self._capacity = Capacity(_FULL_REQUESTS_AT_ONCE * settings.max_request_bytes)
        self._adviser = Adviser()
        # One thread, so that only one large body at a time exists in its parsed form.
        self._thread = ThreadPoolExecutor(1, "gateway")

    async def running(self, _: web.Application) -> AsyncIterator[None]:
        consuming = asyncio.create_task(self._consume_collector())
        yield
        consuming.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await consuming
        await self._writer.close()
        self._thread.shutdown(wait=False, cancel_futures=True)

    def route(self, name: str, post: Callable[[web.Request, bytes], Awaitable[web.Response]]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            started = time.perf_counter()
            try:
                with self._capacity.claim() as grow:
                    body = await read_body(request, self._settings.max_request_bytes, grow)
                    response = await post(request, body)
            except RefusedError as error:
                response = refuse(request, error.status, str(error))
            except LogUnavailableError:
                response = refuse(request, 503, "the log is unavailable: retry shortly")
            self._exporter.count_request(name, response.status, time.perf_counter() - started)
            return response

        return handle

    async def post_turns(self, _: web.Request, body: bytes) -> web.Response:
        batch, reply = await self._compute(len(body), lambda: take_turns(body, self._policy))
        await self._writer.write(batch, "turns")
        unreadable = not batch.entries and {each.reason for each in batch.dead_letters} == {"not_json"}
        return web.Response(
            body=orjson.dumps(reply),
            status=400 if unreadable else 200,
            content_type="application/json",
        )

    async def post_traces(self, request: web.Request, body: bytes) -> web.Response:
        binary = request.content_type in PROTOBUF_TYPES
        if not binary and request.content_type != "application/json":
            raise RefusedError(415, f"Content-Type must be {PROTOBUF} or application/json")
        spans = SpanBatch(self._policy, self._settings.run_from)
        await self._compute(len(body), lambda: spans.take_request(body, binary))
        await self._write_spans(spans, "traces")
        return spans.reply(binary)

    async def _consume_collector(self) -> None:
        kafka, topic = self._settings.kafka, self._settings.collector_topic
        if kafka is None or topic is None:
            return
        # Imported here because the base install has no Kafka client.
        from driftline.gateway.collector import consume

        async def take(records: list[Record]) -> None:
            spans = SpanBatch(self._policy, self._settings.run_from)
            size = sum(len(record.value or b"") for record in records)
            await self._compute(size, lambda: spans.take_records(topic, records))
            await self._write_spans(spans, "collector")

        await consume(kafka, topic, take)

    async def _write_spans(self, spans: SpanBatch, route: str) -> None:
        await self._writer.write(spans.batch, route)
        self._adviser.warn(spans.advice)

    async def _compute(self, size: int, work: Callable[[], _Result]) -> _Result:
        """Keeps large bodies off the event loop, which the processor and the probes share."""
        if size <= _INLINE_BYTES:
            return work()
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)
