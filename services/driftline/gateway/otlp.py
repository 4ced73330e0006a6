"""OTLP's ways in: HTTP, gRPC and a Collector's topic. All end in the same mapping, redaction and write."""

import asyncio
import contextlib
import logging
import math
import re
import time
from collections.abc import AsyncIterator, Callable
from importlib.util import find_spec
from typing import Literal, get_args

from aiohttp import web

from driftline.errors import DriftlineError
from driftline.events.policy import Policy
from driftline.exporter.collector import Exporter
from driftline.formats.spans.mapping import Mapper
from driftline.formats.spans.span import RunFrom
from driftline.gateway.batch import BatchWriter
from driftline.gateway.body import Capacity
from driftline.gateway.refusal import PROTOBUF, PROTOBUF_TYPES, RefusedError
from driftline.gateway.side_thread import SideThread
from driftline.gateway.span_batch import SpanBatch
from driftline.log.base import Record, Stream
from driftline.log.settings import KafkaSettings

logger = logging.getLogger(__name__)

Signal = Literal["traces", "logs"]
SIGNALS: tuple[Signal, ...] = get_args(Signal)

_WARN_AGAIN_S = 600.0


class OtlpIntake:
    def __init__(
        self,
        policy: Callable[[], Policy],
        run_from: RunFrom,
        writer: BatchWriter,
        thread: SideThread,
    ) -> None:
        self._policy, self._writer, self._thread = policy, writer, thread
        self._mapper = Mapper(run_from)
        self._warned_at: dict[str, float] = {}

    async def post(self, signal: Signal, request: web.Request, body: bytes) -> web.Response:
        binary = request.content_type in PROTOBUF_TYPES
        if not binary and request.content_type != "application/json":
            raise RefusedError(415, f"Content-Type must be {PROTOBUF} or application/json")
        reply = await self.export(signal, body, binary)
        return web.Response(body=reply, content_type=PROTOBUF if binary else "application/json")

    async def export(self, signal: Signal, body: bytes, binary: bool = True) -> bytes:
        """Returns the reply once all is durable. Raises RefusedError or LogUnavailableError."""
        spans = SpanBatch(self._policy(), self._mapper, logs=signal == "logs")
        await self._thread.compute(len(body), lambda: spans.take_request(body, binary))
        await self._write(spans, signal)
        return spans.reply(binary)

    def serve_grpc(
        self, app: web.Application, port: int, limit: int, capacity: Capacity, exporter: Exporter
    ) -> None:
        if find_spec("grpc") is None:
            raise DriftlineError("--grpc-port needs an extra: pip install 'driftline[grpc]'")
        from driftline.gateway.otlp_grpc import GrpcServer

        server = GrpcServer(self.export, port, limit, capacity, exporter)
        # After the check that the tokens suit the address, and before the log closes.
        app.on_startup.append(server.start)
        app.on_shutdown.append(server.stop)

    def read_topic(self, app: web.Application, kafka: KafkaSettings | None, topic: str) -> None:
        if kafka is None:
            raise DriftlineError("--collector-topic needs --kafka")
        if not re.fullmatch(r"[\w.-]{1,249}", topic, re.ASCII) or topic in map(kafka.topic, get_args(Stream)):
            raise DriftlineError(
                f"--collector-topic must name a topic of spans, such as otlp_spans, not {topic!r}"
            )
        # Imported here because the base install has no Kafka client.
        from driftline.gateway.collector import consume

        async def take(records: list[Record]) -> None:
            spans = SpanBatch(self._policy(), self._mapper)
            size = sum(len(record.value or b"") for record in records)
            await self._thread.compute(size, lambda: spans.take_records(topic, records))
            await self._write(spans, "collector")

        async def running(_: web.Application) -> AsyncIterator[None]:
            consuming = asyncio.create_task(consume(kafka, topic, take))
            yield
            consuming.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await consuming

        app.cleanup_ctx.append(running)

    async def _write(self, spans: SpanBatch, route: str) -> None:
        await self._writer.write(spans.batch, route)
        # Not every exporter shows a reply's warning, so the server's log repeats it now and then.
        for advice in spans.advice:
            if (now := time.monotonic()) - self._warned_at.get(advice, -math.inf) >= _WARN_AGAIN_S:
                self._warned_at[advice] = now
                logger.warning("%s", advice)
