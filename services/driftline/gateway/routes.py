"""POST /v1/turns, /v1/traces and /v1/logs."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from functools import partial

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler

from driftline.events.policy import Policy
from driftline.exporter.collector import Exporter
from driftline.formats.spans.span import RunFrom
from driftline.gateway.batch import BatchWriter
from driftline.gateway.body import Capacity, read_body
from driftline.gateway.otlp import SIGNALS, OtlpIntake
from driftline.gateway.refusal import RefusedError, refuse
from driftline.gateway.side_thread import SideThread
from driftline.gateway.turns import take_turns
from driftline.log.base import Log, LogUnavailableError
from driftline.log.settings import KafkaSettings

DEFAULT_MAX_REQUEST_MB = 32

_FULL_REQUESTS_AT_ONCE = 4


@dataclass(frozen=True)
class GatewaySettings:
    max_request_bytes: int = DEFAULT_MAX_REQUEST_MB * 1024 * 1024
    run_from: RunFrom = "trace"
    collector_topic: str | None = None
    """A topic on `kafka` that an OpenTelemetry Collector writes spans to."""
    kafka: KafkaSettings | None = None
    grpc_port: int | None = None


def mount_gateway(
    app: web.Application,
    log: Log,
    policy: Callable[[], Policy],
    exporter: Exporter,
    settings: GatewaySettings,
) -> None:
    """Raises DriftlineError if the settings contradict one another."""
    gateway = _Gateway(log, policy, exporter, settings)
    app.router.add_post("/v1/turns", gateway.route("turns", gateway.post_turns))
    for signal in SIGNALS:
        app.router.add_post(f"/v1/{signal}", gateway.route(signal, partial(gateway.otlp.post, signal)))
    app.cleanup_ctx.append(gateway.running)
    if settings.collector_topic is not None:
        gateway.otlp.read_topic(app, settings.kafka, settings.collector_topic)
    if settings.grpc_port is not None:
        gateway.otlp.serve_grpc(
            app, settings.grpc_port, settings.max_request_bytes, gateway.capacity, exporter
        )


class _Gateway:
    def __init__(
        self, log: Log, policy: Callable[[], Policy], exporter: Exporter, settings: GatewaySettings
    ) -> None:
        self._writer = BatchWriter(log, exporter)
        self._policy = policy
        self._exporter = exporter
        self._settings = settings
        self.capacity = Capacity(_FULL_REQUESTS_AT_ONCE * settings.max_request_bytes)
        self._thread = SideThread()
        self.otlp = OtlpIntake(policy, settings.run_from, self._writer, self._thread)

    async def running(self, _: web.Application) -> AsyncIterator[None]:
        yield
        await self._writer.close()
        self._thread.close()

    def route(self, name: str, post: Callable[[web.Request, bytes], Awaitable[web.Response]]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            started = time.perf_counter()
            try:
                with self.capacity.claim() as grow:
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
        batch, reply = await self._thread.compute(len(body), lambda: take_turns(body, self._policy()))
        await self._writer.write(batch, "turns")
        unreadable = not batch.entries and batch.refusals.keys() == {"not_json"}
        return web.Response(
            body=orjson.dumps(reply),
            status=400 if unreadable else 200,
            content_type="application/json",
        )
