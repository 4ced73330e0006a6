"""POST /v1/turns and /v1/traces."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal, TypeVar

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler

from driftline.events.policy import Policy
from driftline.exporter.collector import Exporter
from driftline.gateway.body import Capacity, read_body
from driftline.gateway.refusal import RefusedError, refuse
from driftline.gateway.turns import take_turns
from driftline.log.base import Log, LogUnavailableError
from driftline.log.settings import KafkaSettings

# Up to this size a body takes a few milliseconds, less than handing it to a thread would.
_INLINE_BYTES = 128 * 1024
_FULL_REQUESTS_AT_ONCE = 4

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class GatewaySettings:
    max_request_bytes: int = 32 * 1024 * 1024
    run_from: Literal["trace", "conversation"] = "trace"
    collector_topic: str | None = None
    """A topic on `kafka` that an OpenTelemetry Collector writes spans to."""
    kafka: KafkaSettings | None = None


def mount_gateway(
    app: web.Application, log: Log, policy: Policy, exporter: Exporter, settings: GatewaySettings
) -> None:
    gateway = _Gateway(log, policy, exporter, settings)
    app.router.add_post("/v1/turns", gateway.route("turns", gateway.post_turns))
    app.cleanup_ctx.append(gateway.running)


class _Gateway:
    def __init__(self, log: Log, policy: Policy, exporter: Exporter, settings: GatewaySettings) -> None:
        self._log = log
        self._policy = policy
        self._exporter = exporter
        self._settings = settings
        self._capacity = Capacity(_FULL_REQUESTS_AT_ONCE * settings.max_request_bytes)
        # One thread, so that only one large body at a time exists in its parsed form.
        self._thread = ThreadPoolExecutor(1, "gateway")

    async def running(self, _: web.Application) -> AsyncIterator[None]:
        yield
        self._thread.shutdown(wait=False, cancel_futures=True)

    def route(self, name: str, post: Callable[[web.Request, bytes], Awaitable[web.Response]]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            started = time.perf_counter()
            try:
                with self._capacity.claim() as claim:
                    body = await read_body(request, self._settings.max_request_bytes, claim)
                    response = await post(request, body)
            except RefusedError as error:
                response = refuse(request, error.status, str(error))
            except LogUnavailableError:
                response = refuse(request, 503, "the log is unavailable: retry shortly")
            self._exporter.count_request(name, response.status, time.perf_counter() - started)
            return response

        return handle

    async def post_turns(self, _: web.Request, body: bytes) -> web.Response:
        batch, rejected = await self._compute(len(body), lambda: take_turns(body, self._policy))
        await batch.write(self._log, self._exporter, "turns")
        unreadable = (
            rejected and not batch.entries and all(each.reason == "not_json" for each in batch.dead_letters)
        )
        return web.Response(
            body=orjson.dumps({"accepted": len(batch.entries), "rejected": rejected}),
            status=400 if unreadable else 200,
            content_type="application/json",
        )

    async def _compute(self, size: int, work: Callable[[], _Result]) -> _Result:
        """Keeps large bodies off the event loop, which the processor and the probes share."""
        if size <= _INLINE_BYTES:
            return work()
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)
