"""Listens for HTTP, and closes the connections that stall, so that they cannot use up the process's files."""

import asyncio
import contextlib
import sys
import time
from collections.abc import Awaitable, Callable
from typing import cast

from aiohttp import web

from driftline.errors import DriftlineError

# From a request's first byte, or a new connection, to the end of its headers.
HEADERS_S = 10.0
# For which a client may take nothing of a reply.
UNREAD_S = 60.0

_MOST_CONNECTIONS = 10_000
_BACKLOG = 128


class Connections:
    """Make it before the application is set up, and call `listen` after."""

    def __init__(self, app: web.Application, most: int | None = None) -> None:
        self._most = most or _room_for_connections()
        self._open: dict[_Connection, None] = {}
        """Those that have waited longest come first."""
        self._listening = contextlib.ExitStack()
        app.middlewares.insert(0, self._note_request)

    async def listen(self, runner: web.AppRunner, host: str, port: int) -> str:
        """Returns the URL."""
        handlers = runner.server
        assert handlers is not None
        try:
            server = await asyncio.get_running_loop().create_server(
                lambda: _Connection(handlers(), self._admit, self._open.pop), host, port, backlog=_BACKLOG
            )
        except OSError as error:
            raise DriftlineError(
                f"cannot listen on {host}:{port}: {error.strerror}; choose another --port"
            ) from None
        self._listening.callback(server.close)
        self._listening.callback(asyncio.create_task(self._sweep()).cancel)
        return f"http://{f'[{host}]' if ':' in host else host}:{server.sockets[0].getsockname()[1]}"

    def stop(self) -> None:
        """Takes no more connections. The runner drains those that are open."""
        self._listening.close()

    @web.middleware
    async def _note_request(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        connection = request.transport and request.transport.get_protocol()
        if not isinstance(connection, _Connection):
            return await handler(request)
        connection.busy, connection.deadline = True, None
        try:
            return await handler(request)
        finally:
            connection.busy = False
            if connection in self._open:
                self._open[connection] = self._open.pop(connection)

    def _admit(self, connection: "_Connection") -> None:
        self._open[connection] = None
        if len(self._open) > self._most:
            oldest = next(each for each in self._open if not each.busy)
            del self._open[oldest]
            oldest.transport.abort()

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(HEADERS_S / 10)
            now = time.monotonic()
            for connection in [each for each in self._open if each.is_stalled(now)]:
                connection.transport.abort()


class _Connection(asyncio.Protocol):
    """Stands between the socket and aiohttp, which has no deadline for headers or for a reply."""

    transport: asyncio.Transport

    def __init__(
        self,
        handler: asyncio.Protocol,
        on_open: Callable[["_Connection"], None],
        on_close: Callable[["_Connection", None], None],
    ) -> None:
        self.busy = False
        self.deadline: float | None = time.monotonic() + HEADERS_S
        self._handler = handler
        self._on_open = on_open
        self._on_close = on_close
        self._unsent = (0, 0.0)

    def is_stalled(self, now: float) -> bool:
        if unsent := self.transport.get_write_buffer_size():
            if unsent != self._unsent[0]:
                self._unsent = (unsent, now)
            return now - self._unsent[1] > UNREAD_S
        self._unsent = (0, now)
        return self.deadline is not None and now > self.deadline

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._handler.connection_made(transport)
        self._on_open(self)

    def data_received(self, data: bytes) -> None:
        if self.deadline is None and not self.busy:
            self.deadline = time.monotonic() + HEADERS_S
        self._handler.data_received(data)

    def eof_received(self) -> bool | None:
        return self._handler.eof_received()

    def pause_writing(self) -> None:
        self._handler.pause_writing()

    def resume_writing(self) -> None:
        self._handler.resume_writing()

    def connection_lost(self, error: Exception | None) -> None:
        self._on_close(self, None)
        self._handler.connection_lost(error)


def _room_for_connections() -> int:
    """The rest of the process's files are for the log, the brokers and connections not yet counted."""
    if sys.platform == "win32":
        return _MOST_CONNECTIONS
    import resource

    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return _MOST_CONNECTIONS if files < 0 else min(_MOST_CONNECTIONS, max(files // 4, files - 500))
