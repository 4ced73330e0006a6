import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from driftline.events.policy import Policy
from driftline.exporter.collector import Exporter
from driftline.gateway.routes import GatewaySettings, mount_gateway
from driftline.log.base import LogUnavailableError
from driftline.log.sqlite import SqliteLog


class GatedLog(SqliteLog):
    """The real embedded log, which a test can hold up or take down."""

    def __init__(self, directory):
        super().__init__(directory)
        self.down = False
        self.gate = asyncio.Event()
        self.gate.set()
        self.held = self.appends = 0

    async def append(self, stream, entries, partition=None):
        self.appends += 1
        self.held += 1
        await self.gate.wait()
        self.held -= 1
        if self.down:
            raise LogUnavailableError("the log at /secret/place is down")
        await super().append(stream, entries, partition)


class Gateway:
    def __init__(self, client, log, exporter):
        self.client, self.log, self.exporter = client, log, exporter

    async def logged(self, stream="turns"):
        return [
            json.loads(record.value)
            for partition in range(self.log.partitions)
            async for records in self.log.read(stream, partition)
            for record in records
        ]


@pytest.fixture
async def start_gateway(tmp_path):
    """Starts a gateway in this process, with no processor behind it."""
    started = []

    async def start(policy=None, **settings):
        app, log, policy = web.Application(), GatedLog(tmp_path / str(len(started))), Policy(policy)
        exporter = Exporter(policy)
        mount_gateway(app, log, lambda: policy, exporter, GatewaySettings(**settings))
        server = TestServer(app)
        await server.start_server(auto_decompress=False)
        started.append(Gateway(TestClient(server), log, exporter))
        return started[-1]

    yield start
    for gateway in started:
        await gateway.client.close()
        await gateway.log.close()


@pytest.fixture
async def gateway(start_gateway):
    return await start_gateway()
