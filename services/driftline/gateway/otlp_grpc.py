"""OTLP over gRPC, with the token and the limits of its HTTP routes."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import grpc
from aiohttp import web

from driftline.errors import DriftlineError
from driftline.exporter.collector import Exporter
from driftline.gateway.access import ACCESS, Access, check_writer
from driftline.gateway.body import MAX_REQUESTS, READ_TIMEOUT_S, Capacity
from driftline.gateway.otlp import Signal
from driftline.gateway.refusal import RefusedError
from driftline.log.base import LogUnavailableError

_SERVICES: dict[Signal, str] = {
    "traces": "opentelemetry.proto.collector.trace.v1.TraceService",
    "logs": "opentelemetry.proto.collector.logs.v1.LogsService",
}
# Any other refusal is UNAVAILABLE, which a sender retries.
_FINAL_CODES = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    403: grpc.StatusCode.PERMISSION_DENIED,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,
}
# A message's size shows only once it has been read whole.
_READS_AT_ONCE = 8
_DRAIN_S = 10.0


class GrpcServer:
    def __init__(
        self,
        export: Callable[[Signal, bytes], Awaitable[bytes]],
        port: int,
        limit: int,
        capacity: Capacity,
        exporter: Exporter,
    ) -> None:
        self._export, self._port, self._limit = export, port, limit
        self._capacity, self._exporter = capacity, exporter
        self._reading = asyncio.Semaphore(_READS_AT_ONCE)
        self._server: grpc.aio.Server | None = None

    async def start(self, app: web.Application) -> None:
        access = app[ACCESS]
        # As a stream, so that the token is checked before the message is read. The wire is the same.
        handlers = [
            grpc.method_handlers_generic_handler(
                service, {"Export": grpc.stream_unary_rpc_method_handler(partial(self._call, signal, access))}
            )
            for signal, service in _SERVICES.items()
        ]
        options = {
            "grpc.max_receive_message_length": self._limit,
            "grpc.max_concurrent_streams": MAX_REQUESTS,
            "grpc.so_reuseport": 0,
        }
        server = grpc.aio.server(handlers=handlers, options=list(options.items()))
        address = f"[{access.host}]:{self._port}" if ":" in access.host else f"{access.host}:{self._port}"
        try:
            server.add_insecure_port(address)
        except RuntimeError:
            raise DriftlineError(f"cannot listen on {address}; choose another --grpc-port") from None
        await server.start()
        self._server = server

    async def stop(self, _: web.Application) -> None:
        if self._server is not None:
            await self._server.stop(_DRAIN_S)

    async def _call(self, signal: Signal, access: Access, _: Any, context: Any) -> bytes:
        started, status = time.perf_counter(), 200
        try:
            check_writer(access, dict(context.invocation_metadata()).get("authorization", ""))
            with self._capacity.claim() as grow:
                body = await self._read(context)
                grow(len(body))
                return await self._export(signal, body)
        except RefusedError as error:
            status, message = error.status, str(error)
        except LogUnavailableError:
            status, message = 503, "the log is unavailable: retry shortly"
        finally:
            self._exporter.count_request(signal, status, time.perf_counter() - started)
        context.set_code(_FINAL_CODES.get(status, grpc.StatusCode.UNAVAILABLE))
        context.set_details(message)
        return b""

    async def _read(self, context: Any) -> bytes:
        try:
            async with asyncio.timeout(READ_TIMEOUT_S), self._reading:
                body = await context.read()
        except TimeoutError:
            raise RefusedError(503, f"the message did not arrive within {READ_TIMEOUT_S:g} s") from None
        if not isinstance(body, bytes):
            raise RefusedError(413, f"no message came, or it is over {self._limit:,} bytes")
        return body
