"""What only Kafka has: other producers, several workers, fencing and security."""

import asyncio
import json
import signal
import subprocess
import sys

import pytest
from aiokafka import AIOKafkaProducer

from benchmarks.workloads import real_traces
from deploy.stack import tool
from driftline.log.base import Entry
from tests.support import Service, free_port, invoke, run_cli, wait_until
from tests.support.command import json_lines
from tests.support.harness import PARTITIONS, Where, post, summary_when, write_turns
from tests.support.runs import drifting, steady


@pytest.fixture
def where(kafka, prefix):
    return Where.on_kafka(kafka, prefix)


def publish(where, turns):
    where.append("turns", [Entry(turn["run_id"].encode(), json.dumps(turn).encode()) for turn in turns])


def kcat(where, lines, *options):
    command = [tool("kcat"), "-P", "-b", where.log.address, "-t", where.log.topic("turns"), *options]
    subprocess.run(command, input=b"\n".join(lines), check=True, timeout=60)


def until_turns(where, expected):
    wait_until(lambda: {run_id: run["turns"] for run_id, run in where.latest().items()} == expected)


def test_any_client_reaches_its_runs_state_once(where):
    crc = [turn for index in range(6) for turn in drifting(f"crc-{index}")]
    kcat(where, [f"{turn['run_id']}\t{json.dumps(turn)}".encode() for turn in crc], "-K", "\t", "-z", "gzip")
    for index, turn in enumerate(drifting("keyless")):
        where.append("turns", [Entry(None, json.dumps(turn).encode())], index % PARTITIONS)
    kcat(where, [b'{"run_id": "unnumbered", "agent": "A"}'] * 4, "-p", "0")

    with where.serve(role="processor"):
        expected = {turn["run_id"]: 20 for turn in crc} | {"keyless": 20, "unnumbered": 4}
        until_turns(where, expected)
        # A worker that dies before its checkpoint forwards the same records again.
        copies = [r for r in where.records("turns") if r.key == b"unnumbered"]
        where.append("turns", [Entry(copy.key, copy.value, copy.mark) for copy in copies])
        publish(where, [{"run_id": "unnumbered", "agent": "last"}])
        wait_until(lambda: "last" in where.latest()["unnumbered"]["agents"])
    runs = where.latest()
    assert runs.pop("unnumbered")["turns"] == 5
    assert {(run["closure_turn"], run["gaps"], run["duplicates"]) for run in runs.values()} == {(13, 0, 0)}
    assert where.audit("--verify").returncode == 0


def test_a_header_that_is_not_text_does_not_stall_its_partition(where):
    for turn, header in zip(steady("odd", 3), [b"a=b", b"\xff\xfe=\xff", b"a=b"], strict=True):
        kcat(where, [json.dumps(turn).encode()], "-p", "0", "-H", header)
    with where.serve(role="processor"):
        until_turns(where, {"odd": 3})
    assert where.audit("--verify").returncode == 0


def test_an_aborted_transaction_is_not_folded_and_leaves_no_lag(where):
    async def produce():
        async with AIOKafkaProducer(
            bootstrap_servers=where.log.address, transactional_id=where.log.prefix
        ) as app:
            for agent, end in (("aborted", app.abort_transaction), ("committed", app.commit_transaction)):
                await app.begin_transaction()
                value = json.dumps({"run_id": "t", "agent": agent}).encode()
                await app.send_and_wait(where.log.topic("turns"), value, b"t")
                await end()

    asyncio.run(produce())
    with where.serve() as server:
        assert summary_when(server, "t")["agents"] == ["committed"]
        wait_until(lambda: server.metric("driftline_lag_records") == 0)


def test_a_frozen_worker_is_fenced_and_then_rejoins(where):
    runs = {f"run-{index}": drifting(f"run-{index}", 60) for index in range(9)}

    def advance(start, end):
        publish(where, [turn for turns in runs.values() for turn in turns[start:end]])

    with where.serve(role="processor") as first, where.serve(role="processor") as second:
        advance(0, 20)
        until_turns(where, dict.fromkeys(runs, 20))
        wait_until(
            lambda: (
                0
                < first.metric("driftline_open_findings")
                == 9 - second.metric("driftline_open_findings")
                < 9
            )
        )
        advance(20, 30)
        first.signal(signal.SIGSTOP)
        try:
            advance(30, 50)
            until_turns(where, dict.fromkeys(runs, 50))
            assert second.metric("driftline_open_findings") == 9
        finally:
            first.signal(signal.SIGCONT)
        advance(50, 60)
        until_turns(where, dict.fromkeys(runs, 60))
        wait_until(
            lambda: (
                0 < first.metric("driftline_open_findings") == 9 - second.metric("driftline_open_findings")
            )
        )
        assert (first.stop(), second.stop()) == (0, 0)
    for run_id in runs:
        history = [summary["turns"] for summary in where.published("runs", run_id)]
        assert history == sorted(history)
    assert where.audit("--verify").returncode == 0


def test_the_groups_offset_cannot_skip_turns(where):
    from aiokafka import AIOKafkaConsumer, TopicPartition

    async def skip_to_the_end():
        places = [TopicPartition(where.log.topic("turns"), index) for index in range(PARTITIONS)]
        group = f"{where.log.prefix}-processor"
        async with AIOKafkaConsumer(bootstrap_servers=where.log.address, group_id=group) as consumer:
            consumer.assign(places)
            await consumer.commit(await consumer.end_offsets(places))

    turns = drifting("skipped")
    publish(where, turns[:10])
    asyncio.run(skip_to_the_end())
    publish(where, turns[10:])
    with where.serve(role="processor"):
        until_turns(where, {"skipped": 20})


@pytest.mark.parametrize(
    "command", [["serve", "--port", 0], ["processor", "--port", 0], ["topics", "apply"], ["audit"]]
)
def test_an_unreachable_broker_is_one_line_that_names_it(command):
    address = f"127.0.0.1:{free_port()}"
    result = run_cli(*command, "--kafka", address)
    assert (result.returncode, result.stderr) == (2, f"error: cannot reach Kafka at {address}\n")


def test_sasl_with_tls(secure_kafka, prefix):
    broker = ["--kafka", secure_kafka.address, "--topic-prefix", prefix]
    user = ["--kafka-username", secure_kafka.username]
    options = [*broker, *user, "--kafka-ca", secure_kafka.ca_file]
    password = {"DRIFTLINE_KAFKA_PASSWORD": secure_kafka.password}
    assert invoke("topics", "apply", *options, "--partitions", 2, env=password).returncode == 0
    with Service("serve", *options, "--kafka-sasl-mechanism", "SCRAM-SHA-512", env=password) as server:
        post(server, drifting("secret"))
        summary_when(server, "secret", closure_turn=13, turns=20)
        assert secure_kafka.password not in server.log + server.get("/metrics").text
    scram = ["--kafka-sasl-mechanism", "scram-sha-256"]
    assert "20 turns" in invoke("audit", *options, *scram, "--verify", env=password).stdout

    refused = run_cli("audit", *options, env={"DRIFTLINE_KAFKA_PASSWORD": "not-the-password"})
    untrusted = run_cli("audit", *broker, *user, "--kafka-tls", env=password)
    for result in (refused, untrusted):
        assert (result.returncode, result.stderr.count("\n")) == (2, 1)
        assert secure_kafka.address in result.stderr
        assert "not-the-password" not in result.stderr


def test_sending_leaves_the_applications_own_consumers_as_they_were(where):
    program = f"""
from aiokafka.consumer import fetcher
from driftline import Client, KafkaSettings
own = fetcher.MemoryRecords
with Client(kafka=KafkaSettings({where.log.address!r}, {where.log.prefix!r})) as client:
    client.run().turn("a")
    assert client.flush(60)
assert fetcher.MemoryRecords is own
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)


def test_the_recorded_traces_give_the_same_summaries_through_kafka_as_from_files(where, corpus, tmp_path):
    turns = list(real_traces(1))
    # The end of a file ends its runs, and in a log they would stay open until they went idle.
    for last in {turn["run_id"]: turn for turn in turns}.values():
        last["final"] = True
    path = write_turns(tmp_path / "turns.jsonl", turns)
    expected = {run["run_id"]: run for run in json_lines(invoke("audit", path, "--format", "json"))}
    assert invoke("send", path, *where.options).returncode == 0
    with where.serve(role="processor"):
        until_turns(where, {run_id: run["turns"] for run_id, run in expected.items()})
    assert not where.records("dead-letters")
    assert {run["run_id"]: run for run in json_lines(where.audit("--format", "json"))} == expected
    assert {run_id: {**run, "log": None} for run_id, run in where.latest().items()} == {
        run_id: {**run, "log": None} for run_id, run in expected.items()
    }


def test_a_log_that_no_processor_has_read_can_be_audited(where, tmp_path):
    assert invoke("send", write_turns(tmp_path / "run", drifting("new")), *where.options).returncode == 0
    assert json_lines(where.audit("--format", "json"))[0]["closure_turn"] == 13
    verified = where.audit("--verify")
    assert (verified.returncode, "Not yet processed: 20 turns" in verified.stdout) == (0, True)
