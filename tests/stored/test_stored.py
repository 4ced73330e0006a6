"""What an earlier release stored must open whole. Never rewrite a folder here: add one.

Each was written by that release. It holds an embedded log as SQL (turns, controls, policies, outputs and run
states, in the encodings that Kafka carries too), the policy file that it ran under, and the turns and spans
with which its runs go on. The findings and counts beside those are what that release gave for the whole.
"""

import asyncio
import contextlib
import json
import sqlite3
from pathlib import Path

import httpx
import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.admin import NewTopic

from driftline import ResonanceCorridor
from driftline.events.parsing import parse_turn
from driftline.log.admin import admin_client
from driftline.log.kafka_client import MARK_HEADER
from driftline.log.settings import KafkaSettings
from driftline.log.topics import declared_topics
from tests.support.command import invoke, json_lines
from tests.support.harness import Where, post, summary_when

HERE = Path(__file__).parent
FOLDERS = sorted(HERE.glob("v*"))
EVERY_FINDING = HERE / "v1-findings"
STUCK = {"name": "tail_log", "arguments": {"job": 7}, "result": "no new lines"}


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_log_opens_and_its_runs_carry_on(folder, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "log.sqlite")) as db:
        db.executescript((folder / "log.sql").read_text())
    assert invoke("audit", "--data", tmp_path, "--verify").exit_code == 0
    carry_on(Where(tmp_path), folder)


def test_stored_topics_carry_on_through_an_upgrade(kafka, prefix):
    settings = KafkaSettings(kafka, prefix)
    asyncio.run(fill_topics(settings, EVERY_FINDING))
    carry_on(Where(settings), EVERY_FINDING)


def test_a_saved_watch_carries_on():
    watch = restored_watch()
    assert [(found.id, found.kind) for found in watch.findings] == [("833a1405b323a82a7f5b", "contract")]
    decisions = [watch.turn("ops", tool=STUCK) for _ in range(2)]
    assert [[(found.kind, found.turn) for found in each.findings] for each in decisions] == [
        [],
        [("loop", 6)],
    ]
    assert watch.errors == 0


def test_a_saved_watch_rewinds_to_its_checkpoint():
    """The checkpoint lies before its two equal calls, so the loop needs four more."""
    watch = restored_watch()
    assert watch.rewind()
    found = [each for _ in range(4) for each in watch.turn("ops", tool=STUCK).findings]
    assert [(each.kind, each.turn) for each in found] == [("loop", 8)]


def test_the_chained_bytes_never_change():
    """Stored chains hash these bytes, and JSON writers differ over exponents and escapes."""
    raw = '{"run_id": "r", "agent": "é\\u2028\\n", "z": [1e16, 1.5e-7, 1.0, -0.0], "a": {}}'
    body = '{"a":{},"agent":"é\u2028\\n","run_id":"r","z":[1e+16,1.5e-7,1.0,-0.0]}'
    assert parse_turn(raw.encode()).body == body.encode()


def restored_watch():
    return ResonanceCorridor().restore(json.loads((EVERY_FINDING / "watch.json").read_text()))


def carry_on(where, folder):
    rest, stored = json.loads((folder / "rest.json").read_text()), where.latest()
    assert stored.keys() == rest["findings"].keys()
    if folder == EVERY_FINDING:
        # With no text, its first two calls have unkeyed hashes, which no later call can match.
        again = next(turn for turn in rest["turns"] if turn["run_id"] == "private") | {"turn": 6}
        rest["turns"].insert(
            next(at for at, turn in enumerate(rest["turns"]) if turn.get("end_of_run")), again
        )
        rest["findings"]["private"], rest["counts"]["private"] = [["loop", 6]], 6
    with where.serve("--policy", folder / "policy.yaml") as server:
        for request in rest.get("traces", []):
            httpx.post(f"{server.url}/v1/traces", json=request, trust_env=False).raise_for_status()
        post(server, rest["turns"])
        for run_id, count in rest.get("counts", {}).items():
            summary_when(server, run_id, turns=count)
        for run_id in stored:
            summary_when(server, run_id, final=True)

    live = where.latest()
    for run_id, expected in rest["findings"].items():
        findings, before = live[run_id]["findings"], stored[run_id]["findings"]
        assert [[found["kind"], found["turn"]] for found in findings] == expected, run_id
        assert [found["id"] for found in findings[: len(before)]] == [found["id"] for found in before]
    replayed = json_lines(invoke("audit", *where.options, "--format", "json").stdout)
    assert {run["run_id"]: verdict(run) for run in replayed} == {
        key: verdict(run) for key, run in live.items()
    }
    proof = invoke("audit", *where.options, "--verify")
    assert proof.exit_code == 0, proof.output


def verdict(summary):
    """What a replay under today's detectors must share with a run that began under older ones."""
    findings = [(found["id"], found["turn"]) for found in summary["findings"]]
    return summary["turns"], summary["agents"], findings


async def fill_topics(settings, folder):
    """One partition, as the sample has. The records keep their own times, which summaries quote."""
    kept = {"message.timestamp.type": "CreateTime", "retention.ms": "-1"}
    topics = [
        NewTopic(
            settings.topic(stream), 1, 1, topic_configs={k: str(v) for k, v in topic.config.items()} | kept
        )
        for stream, topic in declared_topics().topics.items()
    ]
    async with admin_client(settings) as admin:
        await admin.create_topics(topics)
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        db.executescript((folder / "log.sql").read_text())
        rows = db.execute(
            "SELECT stream, time, key, value, mark FROM records ORDER BY stream, position"
        ).fetchall()
    async with AIOKafkaProducer(bootstrap_servers=settings.address, enable_idempotence=True) as producer:
        sent = [
            await producer.send(
                settings.topic(stream),
                value,
                key,
                timestamp_ms=int(time * 1000),
                headers=[(MARK_HEADER, mark.encode())] if mark else [],
            )
            for stream, time, key, value, mark in rows
        ]
        await asyncio.gather(*sent)
