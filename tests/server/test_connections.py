import asyncio
import contextlib

import pytest
from aiohttp import web

from driftline.server import connections
from driftline.server.connections import Connections
from tests.support import async_wait_until

HALF = b"GET / HTTP/1.1\r\nHost: loc"


@contextlib.asynccontextmanager
async def listening(most=None):
    """Gives a function that opens a connection and sends some bytes. /slow answers once `go` is set."""

    async def answer(request):
        if request.path == "/slow":
            connect.waiting.set()
            await connect.go.wait()
        return web.Response(body=b"x" * 30_000_000 if request.path == "/large" else b"done")

    async def connect(data):
        reader, writer = await asyncio.open_connection("127.0.0.1", int(url.rpartition(":")[2]))
        opened.callback(writer.close)
        writer.write(data)
        return reader, writer

    app = web.Application()
    app.router.add_get("/{path:.*}", answer)
    guard, runner = Connections(app, most), web.AppRunner(app)
    connect.go, connect.waiting, connect.count = asyncio.Event(), asyncio.Event(), lambda: len(guard._open)
    await runner.setup()
    url = await guard.listen(runner, "127.0.0.1", 0)
    with contextlib.ExitStack() as opened:
        yield connect
    guard.stop()
    await runner.cleanup()


def get(path):
    return f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


async def closed(reader):
    with contextlib.suppress(ConnectionError):
        assert await reader.read() == b""


@pytest.mark.timeout(60)
async def test_stalled_connections_are_closed_and_working_ones_are_not(monkeypatch):
    monkeypatch.setattr(connections, "HEADERS_S", 0.5)
    monkeypatch.setattr(connections, "UNREAD_S", 0.2)
    async with listening() as connect:
        slow, _ = await connect(get("/slow"))
        (kept, again), (second, stalls) = await connect(get("/")), await connect(get("/"))
        for reader in (kept, second):
            await reader.readuntil(b"done")
        stalls.write(HALF)
        await connect(get("/large"))
        for reader in (second, (await connect(b""))[0], (await connect(HALF))[0]):
            await closed(reader)
        await async_wait_until(lambda: connect.count() == 2)
        connect.go.set()
        again.write(get("/"))
        for reader in (slow, kept):
            await reader.readuntil(b"done")


@pytest.mark.timeout(60)
async def test_a_crowd_of_idle_connections_makes_way_for_a_new_one(monkeypatch):
    monkeypatch.setattr(connections, "HEADERS_S", 600)
    async with listening(most=4) as connect:
        slow, _ = await connect(get("/slow"))
        await connect.waiting.wait()
        crowd = [(await connect(HALF))[0] for _ in range(10)]
        await (await connect(get("/")))[0].readuntil(b"done")
        for reader in crowd[:8]:
            await closed(reader)
        connect.go.set()
        await slow.readuntil(b"done")
