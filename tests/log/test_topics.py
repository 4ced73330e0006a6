"""Topics that someone else made, on a real broker."""

import asyncio
import dataclasses

import pytest
from aiokafka.admin import NewPartitions

from driftline.audit.doctor.from_log import examine_log
from driftline.log.admin import admin_client, find_topics
from driftline.log.base import Entry, LogRefusedError
from driftline.log.connect import open_log
from driftline.log.settings import COMPRESSIONS, KafkaSettings
from driftline.log.topics import FIRST_STREAMS, declared_topics
from tests.support import invoke, wait_until
from tests.support.harness import Where, create_topics


@pytest.fixture
def settings(kafka, prefix):
    return KafkaSettings(kafka, prefix)


def apply(settings, *options):
    return invoke("topics", "apply", *Where(settings).options, *options)


def configs(settings, key):
    return {each.stream: each.config[key] for each in asyncio.run(find_topics(settings, compare=True))}


def test_a_chosen_setting_is_reported_and_kept(settings):
    assert "run `driftline topics apply`" in Where(settings).audit().stderr
    create_topics(settings, {"turns": {"retention.ms": "60000"}}, partitions=2)
    applied = apply(settings)
    assert applied.returncode == 0
    assert "turns: differs: retention.ms is 60000" in applied.stdout
    assert "state: created, 2 partitions" in applied.stdout
    checked = apply(settings, "--check")
    assert (checked.returncode, checked.stdout.count("differs")) == (1, 1)

    async def grow_turns():
        async with admin_client(settings) as admin:
            await admin.create_partitions({settings.topic("turns"): NewPartitions(4)})

    asyncio.run(grow_turns())
    wait_until(lambda: "need the same count" in Where(settings).audit().stderr)


def test_what_the_broker_made_by_itself_is_put_right(settings):
    create_topics(settings, {"turns": {}, "findings": {}})
    assert "retention.ms is 604800000" in apply(settings, "--check").stdout
    assert "turns: changed: partitions from 1 to 2; retention.ms" in apply(settings, "--partitions", 2).stdout
    wait_until(lambda: apply(settings, "--check", "--partitions", 2).returncode == 0)


def test_a_server_compacts_the_state_and_never_grows_topics_in_use(settings, caplog):
    async def start():
        async with open_log(settings, create_topics=True) as log:
            return log.partitions

    create_topics(
        settings, {each: {} for each in declared_topics().topics} | {"state": {"flush.ms": "99999"}}
    )
    checks = asyncio.run(examine_log(settings)).checks
    assert [check.level for check in checks if "state: cleanup.policy is delete" in check.message] == ["fail"]
    assert asyncio.run(start()) == 1
    assert "state: cleanup.policy from delete to compact" in caplog.text
    wait_until(lambda: apply(settings, "--check").returncode == 0)
    assert configs(settings, "flush.ms")["state"] == "99999"


def test_retention_is_set_on_all_that_expires_and_stays(settings):
    apply(settings, "--partitions", 1)
    assert (
        "turns: changed: retention.ms from 15552000000 to 2592000000"
        in apply(settings, "--retention", "30d").stdout
    )
    wait_until(lambda: apply(settings, "--check", "--retention", "30d").returncode == 0)
    apply(settings)
    days = {stream: int(ms) // 86_400_000 for stream, ms in configs(settings, "retention.ms").items()}
    assert [days[each] for each in ("turns", "runs", "acts", "dead-letters", "policies")] == [
        30,
        30,
        30,
        14,
        -1,
    ]


def test_a_repair_never_shortens_what_a_topic_keeps(settings, monkeypatch):
    monkeypatch.setitem(declared_topics().topics["turns"].config, "retention.ms", 1000)
    create_topics(settings, {"turns": {}, "runs": {"cleanup.policy": "compact"}})
    assert "turns: changed: message.timestamp.type" in apply(settings).stdout
    assert configs(settings, "retention.ms")["turns"] == "604800000"
    assert configs(settings, "cleanup.policy")["runs"] == "compact"


def test_a_service_that_refuses_tuning_gets_the_topics_without_it(settings, monkeypatch):
    monkeypatch.setitem(declared_topics().topics["state"].config, "segment.ms", -5)
    assert apply(settings, "--partitions", 1).returncode == 0
    wait_until(lambda: apply(settings, "--check").returncode == 0)
    assert configs(settings, "cleanup.policy")["state"] == "compact"


async def test_an_earlier_releases_topics_read_whole_and_gain_the_rest(settings):
    await asyncio.to_thread(create_topics, settings, {each: {} for each in FIRST_STREAMS})
    async with open_log(settings) as log:
        assert [batch async for batch in log.read("acts", 0)] == []
        with pytest.raises(LogRefusedError, match="topics apply"):
            await log.append("acts", [Entry(b"r", b"x")])
        await find_topics(settings, create=True)
        await log.append("acts", [Entry(b"r", b"x")])
        assert await log.bounds("acts", 0) == (0, 1)


async def test_each_compression_is_used_and_read_back(settings):
    await find_topics(settings, create=True, partitions=1)
    for name in COMPRESSIONS:
        async with open_log(dataclasses.replace(settings, compression=name)) as log:
            await log.append("turns", [Entry(b"r", name.encode())])
            assert (log._producer._compression_type or "none") == name
            values = [record.value.decode() async for batch in log.read("turns", 0) for record in batch]
    assert values == list(COMPRESSIONS)
