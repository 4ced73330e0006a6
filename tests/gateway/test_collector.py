"""The topic of an OpenTelemetry Collector's Kafka exporter, on a real broker."""

import asyncio
import json
from pathlib import Path

import pytest
import yaml
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from driftline.gateway.collector import group_of
from driftline.log.admin import admin_client
from driftline.log.settings import KafkaSettings
from tests.gateway.spans import as_protobuf, chat, document, invocation
from tests.support import async_wait_until, run_cli


async def test_offsets_follow_the_log_and_a_bad_record_does_not_stall(start_gateway, kafka, prefix, caplog):
    settings, topic = KafkaSettings(kafka, prefix), f"{prefix}-spans"
    records = [
        as_protobuf(document(chat(1, "binary", parent=3))),
        b"\xff not spans",
        None,
        json.dumps(document(chat(2, "text"), invocation(3, "buyer", start=0.1))).encode(),
    ]
    admin = AIOKafkaAdminClient(bootstrap_servers=kafka)
    await admin.start()
    try:
        await admin.create_topics([NewTopic(topic, 1, 1)])
        async with AIOKafkaProducer(bootstrap_servers=kafka, linger_ms=50) as producer:
            await asyncio.gather(*[await producer.send(topic, value, key=b"k") for value in records])

        async def committed():
            offsets = await admin.list_consumer_group_offsets(group_of(settings))
            return getattr(offsets.get(TopicPartition(topic, 0)), "offset", None)

        gateway = await start_gateway(collector_topic=topic, kafka=settings)
        gateway.log.down = True
        await async_wait_until(lambda: "will keep trying" in caplog.text)
        assert await committed() is None

        gateway.log.down = False
        await async_wait_until(committed)
        assert await committed() == len(records)
    finally:
        await admin.close()
    steps = [(turn["output"], turn["agent"]) for turn in await gateway.logged() if "output" in turn]
    assert steps == [("binary", "buyer"), ("text", "shop")]
    (letter,) = await gateway.logged("dead-letters")
    assert letter["detail"].startswith(f"{topic} 0:1: ")


async def test_a_missing_topic_is_created(start_gateway, kafka, prefix):
    settings, topic = KafkaSettings(kafka, prefix), f"{prefix}-spans"
    await start_gateway(collector_topic=topic, kafka=settings)
    async with admin_client(settings) as admin:

        async def exists():
            return topic in await admin.list_topics()

        await async_wait_until(exists)


def test_the_option_needs_kafka(tmp_path):
    result = run_cli("serve", "--data", tmp_path, "--port", "0", "--collector-topic", "otlp_spans")
    assert (result.returncode, "--collector-topic needs --kafka" in result.stderr) == (2, True)


@pytest.mark.parametrize("name", ["collector-http.yaml", "collector-kafka.yaml"])
def test_the_shipped_configurations_use_what_they_define(name):
    config = yaml.safe_load((Path(__file__).parents[2] / "deploy" / name).read_text())
    for signal in ("traces", "logs"):
        for part, used in config["service"]["pipelines"][signal].items():
            assert set(used) == set(config[part])
    for protocol in config["receivers"]["otlp"]["protocols"].values():
        assert protocol["endpoint"].startswith("127.0.0.1:")
