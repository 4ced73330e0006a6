"""The client against the real gateway and a real broker."""

import subprocess
import sys

import msgspec
import pytest

from driftline import Client, KafkaSettings, Policy, ResonanceCorridor
from driftline.events.controls import PolicyChange
from driftline.gateway.privacy import logged_run_id
from driftline.log.base import Entry
from driftline.log.connect import open_log
from tests.support import Service, wait_until
from tests.support.harness import summary_when


def ended(server, run_id):
    return wait_until(lambda: (summary := server.get(f"/v1/runs/{run_id}").json()).get("final") and summary)


def test_ending_adds_no_turn_and_a_bad_turn_is_missed(server, caplog):
    with Client(server.url, system="shop") as client, client.run() as run:
        run.turn("a", output="one \ud800")
        run.turn("a", output="two", latency_s=-1)
        run.turn("", output="three")
        run.turn("b", tool={"name": "dump", "result": "x" * 3_000_000})
    assert (client.stats.sent, client.stats.rejected) == (4, 1)
    assert "agent" in client.stats.last_error
    assert "latency_s" in caplog.text
    summary = ended(server, run.id)
    assert [summary[key] for key in ("system", "turns", "agents", "gaps")] == ["shop", 3, ["a", "b"], 1]
    assert "rejected" in [each["cause"] for each in summary["blind"]]


def test_a_crash_an_outcome_and_lost_turns_show_on_the_run(server):
    with Client(server.url, max_buffer_bytes=1000) as client:
        with pytest.raises(KeyError), client.run(shared=True) as run:
            run.call_started("a", "dump", "c1")
            run.turn("a", tool={"name": "dump", "id": "c1", "result": "ok"})
            run.turn("a", output="x" * 2000)
            raise KeyError
        run.outcome(False)
    summary = wait_until(lambda: (found := ended(server, run.id)).get("outcome") is False and found)
    assert (summary["turns"], [each["kind"] for each in summary["findings"]]) == (1, ["failure"])
    assert [(each["cause"], each["count"]) for each in summary["blind"]] == [("lost", 1)]


def test_forked_processes_that_each_start_one_run_all_count(server):
    code = """
import multiprocessing, sys
from driftline import Client
client = Client(sys.argv[1], exit_timeout_s=60)
work = lambda: client.run("forks").turn("a", output="hi")
workers = [multiprocessing.get_context("fork").Process(target=work) for _ in range(8)]
[worker.start() for worker in workers]
[worker.join() for worker in workers]
"""
    subprocess.run([sys.executable, "-c", code, server.url], check=True, timeout=120)
    assert summary_when(server, "forks", turns=8)["duplicates"] == 0


def test_a_run_continues_in_other_clients(server):
    with Client(server.url) as first:
        run = first.run()
        run.turn("first")
    with Client(server.url) as second:
        second.run(run.id, first_turn=run.next_turn).turn("second")
    with Client(server.url) as third, third.run(run.id, shared=True) as shared:
        shared.turn("third")
        third.send({"run_id": run.id, "agent": "raw"})
    summary = ended(server, run.id)
    assert (summary["agents"], summary["duplicates"]) == (["first", "second", "third", "raw"], 0)


def test_the_corridor_and_the_server_agree(server):
    with Client(server.url) as client, ResonanceCorridor(client=client).watch(task="Why?") as watch:
        for step in range(14):
            belief = {"claim": "c", "confidence": 0.4 + step * 0.03, "evidence_ids": ["e"]}
            watch.turn("ab"[step % 2], belief=belief, tokens=5, latency_s=step / 10)
    remote, local = ended(server, watch.id), msgspec.json.decode(msgspec.json.encode(watch.summary()))
    assert local["findings"]
    assert {key: remote[key] for key in local} == local


def test_turns_outlast_a_restart_of_a_server_with_a_token(tmp_path):
    with Service("serve", "--data", tmp_path, "--write-token", "w" * 24, "--read-token", "r" * 24) as server:
        with Client(server.url, token="wrong") as stranger:
            stranger.run().turn("a")
        assert stranger.stats.rejected == 1
        with Client(server.url, token="w" * 24) as client, client.run(shared=True) as run:
            run.turn("a")
            assert client.flush(30)
            server.kill()
            run.turn("b")
            wait_until(lambda: client.stats.retries)
            server.start()
            assert client.flush(30)
        headers = {"Authorization": f"Bearer {'r' * 24}"}
        wait_until(lambda: server.get(f"/v1/runs/{run.id}", headers).json().get("agents") == ["a", "b"])


async def logged_turns(settings, run_id, stream="turns"):
    async with open_log(settings) as log:
        batches = log.read(stream, log.partition_for(run_id.encode()), key=run_id.encode())
        return [msgspec.json.decode(record.value) async for batch in batches for record in batch]


async def with_topics(settings):
    async with open_log(settings, create_topics=True):
        return settings


async def test_kafka_turns_are_redacted_and_clipped_as_by_the_gateway(kafka, prefix):
    settings = await with_topics(KafkaSettings(kafka, prefix))
    with Client(kafka=settings, policy=Policy({"privacy": {"redact": ["emails"]}})) as client:
        run = client.run()
        run.turn("a", output="Write to ana@example.com")
        run.turn("", output="nobody said this")
        run.turn("a", tool={"name": "dump", "result": "x " * 1_500_000})
        client.flush(60)
    assert (client.stats.sent, client.stats.rejected) == (2, 1)
    first, *others = await logged_turns(settings, run.id)
    assert first["output"] == "Write to [email]"
    assert {(each.get("turn"), "clipped" in each, each.get("lost_turns")) for each in others} == {
        (3, True, None),
        (None, False, 1),
    }


async def test_kafka_turns_and_outcomes_follow_the_processors_privacy(kafka, prefix):
    settings, policy = KafkaSettings(kafka, prefix), {"privacy": {"keep_text": False, "redact": ["emails"]}}
    async with open_log(settings, create_topics=True) as log:
        change = PolicyChange(partition=0, offset=0, fold_version=1, policy=policy)
        await log.append("policies", [Entry(None, msgspec.json.encode(change))], 0)
    with Client(kafka=settings) as client:
        run = client.run("ana@example.com")
        run.turn("a", output="a rash")
        run.outcome(False)
        assert client.flush(60)
    run_id = logged_run_id(run.id, Policy(policy).default.privacy)
    (turn,), (act,) = [await logged_turns(settings, run_id, stream) for stream in ("turns", "acts")]
    assert ("output" in turn, act["act"], act["success"]) == (False, "outcome", False)


async def test_a_kafka_turn_that_names_no_system_is_as_private_as_its_run(kafka, prefix):
    settings = await with_topics(KafkaSettings(kafka, prefix))
    policy = Policy({"systems": {"clinic": {"privacy": {"keep_text": False}}}})
    with Client(kafka=settings, policy=policy, system="clinic") as client:
        client.run("r").turn("a", output="a rash")
        client.send_encoded(b'{"run_id": "r", "agent": "a", "turn": 2, "output": "a rash"}')
        assert client.flush(60)
    assert ["output" in turn for turn in await logged_turns(settings, "r")] == [False, False]


async def test_kafka_turns_leave_at_exit_and_from_a_forked_child(kafka, prefix):
    settings = await with_topics(KafkaSettings(kafka.replace("127.0.0.1", "localhost"), prefix))
    code = """
import os, sys
from driftline import Client, KafkaSettings
client = Client(kafka=KafkaSettings(*sys.argv[1:]), exit_timeout_s=60)
run = client.run("r")
run.turn("before")
assert client.flush(60)
if os.fork() == 0:
    run.turn("child")
    sys.exit()
os.wait()
run.turn("parent")
"""
    command = [sys.executable, "-c", code, settings.address, prefix]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)  # noqa: ASYNC221
    assert (done.returncode, done.stderr) == (0, "")
    assert [turn["agent"] for turn in await logged_turns(settings, "r")] == ["before", "child", "parent"]


async def test_kafka_turns_wait_for_their_topic(kafka, prefix):
    with Client(kafka=KafkaSettings(kafka, prefix)) as client:
        client.run().turn("a")
        assert "topics apply" in wait_until(lambda: client.stats.last_error)
        await with_topics(KafkaSettings(kafka, prefix))
        assert client.flush(60)


def test_a_dead_broker_costs_the_agent_nothing(refusing_address):
    with Client(kafka=refusing_address, exit_timeout_s=0.2) as client:
        assert client.run().turn("a") == 1
    assert client.stats.dropped == 1


async def test_kafka_over_sasl_and_tls(secure_kafka, prefix):
    broker = secure_kafka
    settings = KafkaSettings(
        broker.address, prefix, ca_file=broker.ca_file, username=broker.username, password=broker.password
    )
    with Client(kafka=await with_topics(settings)) as client:
        client.run("r").turn("a")
        assert client.flush(60)
    assert len(await logged_turns(settings, "r")) == 1
