"""A running driftline on either runtime, and direct access to its log."""

import asyncio
import json
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from aiokafka.admin import NewTopic

from deploy.stack.process import http
from driftline.log.admin import admin_client, find_topics
from driftline.log.connect import open_log
from driftline.log.settings import KafkaSettings
from tests.support import Service, invoke, wait_until
from tests.support.command import json_lines

PARTITIONS = 3


@dataclass
class Where:
    log: KafkaSettings | Path

    @classmethod
    def on_kafka(cls, address, prefix):
        settings = KafkaSettings(address, prefix)
        asyncio.run(find_topics(settings, create=True, partitions=PARTITIONS))
        return cls(settings)

    @property
    def options(self):
        if isinstance(self.log, Path):
            return ["--data", self.log]
        return ["--kafka", self.log.address, "--topic-prefix", self.log.prefix]

    def serve(self, *options, role="serve"):
        return Service(role, *self.options, "--session-timeout", 3, *options)

    def records(self, stream):
        async def read():
            async with open_log(self.log, read_only=True) as log:
                return [
                    r for p in range(log.partitions) async for batch in log.read(stream, p) for r in batch
                ]

        return asyncio.run(read())

    def published(self, stream, run_id=None):
        values = json_lines(b"\n".join(r.value for r in self.records(stream) if r.value).decode())
        return [value for value in values if run_id in (None, value.get("run_id"))]

    def latest(self):
        return {summary["run_id"]: summary for summary in self.published("runs")}

    def append(self, stream, entries, partition=None):
        async def write():
            async with open_log(self.log) as log:
                await log.append(stream, entries, partition)

        asyncio.run(write())

    def audit(self, *options):
        return invoke("audit", *self.options, *options)


def create_topics(settings, configs, partitions=1):
    """As someone other than driftline would. With no settings, a topic is as a broker makes it by itself."""

    async def create():
        topics = [
            NewTopic(settings.topic(name), partitions, 1, topic_configs=c) for name, c in configs.items()
        ]
        async with admin_client(settings) as admin:
            await admin.create_topics(topics)
            while {topic.name for topic in topics} - set(await admin.list_topics()):
                pass

    asyncio.run(create())


def post(server, turns):
    reply = http.post(f"{server.url}/v1/turns", json=turns).raise_for_status().json()
    assert (reply["accepted"], reply["rejected"]) == (len(turns), [])


def summary_when(server, run_id, **expected):
    def check():
        reply = server.get(f"/v1/runs/{quote(run_id, safe='')}")
        summary = reply.json() if reply.status_code == 200 else {}
        return summary if summary and expected.items() <= summary.items() else None

    return wait_until(check)


def write_turns(path, turns):
    path.write_text("".join(json.dumps(turn) + "\n" for turn in turns))
    return path
