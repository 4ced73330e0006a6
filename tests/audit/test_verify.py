"""`--verify` on a log that had duplicates, disorder, a gap and a change of policy, and on altered copies."""

import asyncio
import json
import shutil
import sqlite3
import time
import uuid

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete

from driftline.audit.logs import Caveats, audit_log
from driftline.audit.selection import Selection
from driftline.log.admin import admin_client
from driftline.log.base import Entry
from driftline.log.connect import open_log
from driftline.log.embedded import batches
from tests.support.command import json_lines
from tests.support.harness import Where, post, summary_when
from tests.support.runs import belief_run, drifting, steady


def live_through(where, directory):
    """Returns a time between the two policies."""
    policy = directory / "policy.yaml"
    changing, messy, gappy = belief_run("changing", [0.9] * 10), drifting("messy"), steady("gappy", 4)
    policy.write_text("trajectory: {full_depth: 0.9}")
    with where.serve("--policy", policy) as server:
        post(
            server,
            drifting("early") + changing[:5] + messy[5:] + messy[:7] + [{**messy[2], "output": "other"}],
        )
        post(server, gappy[:1] + gappy[2:])
        summary_when(server, "gappy", turns=3, gaps=1)
        summary_when(server, "messy", turns=21, duplicates=2)
        summary_when(server, "changing", turns=5, closure_turn=None)
        summary_when(server, "early", turns=20)
    between = time.time()
    policy.write_text("closure_rule: calibrated")
    with where.serve("--policy", policy) as server:
        post(server, changing[5:] + steady("late", system="other"))
        summary_when(server, "changing", turns=10, closure_turn=6)
        summary_when(server, "late", turns=20)
    return between


@pytest.fixture(scope="module")
def on_kafka(kafka, tmp_path_factory):
    where = Where.on_kafka(kafka, f"test-{uuid.uuid4().hex}")
    return where, live_through(where, tmp_path_factory.mktemp("policy"))


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    where = Where(tmp_path_factory.mktemp("data"))
    return where, live_through(where, tmp_path_factory.mktemp("policy"))


@pytest.fixture(params=["embedded", "on_kafka"])
def lived(request):
    return request.getfixturevalue(request.param)


def test_it_passes_and_reports_two_turns_under_one_number(lived):
    (report,) = json_lines(lived[0].audit("--verify", "--format", "json"))
    assert (report["verified"], report["runs"], report["turns"]) == (True, 5, 74)
    assert report["conflicts"] == [{"run_id": "messy", "turn": 3}]
    assert "(1 run, 10 turns)" in lived[0].audit("--verify", "--run", "changing").stdout


def test_selection_by_time_replays_whole_runs(lived):
    where, between = lived
    runs = json_lines(where.audit("--since", between, "--system", "default", "--format", "json"))
    assert [(run["run_id"], run["turns"], run["closure_turn"]) for run in runs] == [("changing", 10, 6)]
    assert where.audit("--verify", "--until", between).returncode == 0


def test_a_new_policy_is_tried_against_the_recorded_ones(lived, tmp_path):
    (tmp_path / "new.yaml").write_text("closure_rule: streak")
    result = lived[0].audit("--policy", tmp_path / "new.yaml", "--diff")
    assert "changing: gone: critical closure at turn 6" in result.stdout
    assert "early: moved from turn 13: critical closure at turn 6" in result.stdout
    assert "3 of 5 runs would have paged differently" in result.stdout


async def test_one_run_is_read_from_its_own_stretch_of_one_partition(lived):
    where, _ = lived
    place = (await asyncio.to_thread(where.latest))["late"]["log"]
    reads = []
    async with open_log(where.log, read_only=True) as log:
        read = log.read
        log.read = lambda *arguments, **options: reads.append(arguments) or read(*arguments, **options)
        assert [run.turns async for run in audit_log(log, Selection("late"), None, Caveats())] == [20]
    assert {each[1] for each in reads} == {place["partition"]}
    assert min(each[2] for each in reads if each[0] == "turns") == place["first_offset"]


TURN_9 = "stream = 'turns' AND key = CAST('early' AS BLOB) AND json_extract(CAST(value AS TEXT), '$.turn')"
SIGNAL_9 = TURN_9.replace("'turns'", "'signals'")


def rewrite(old, new):
    return f"UPDATE records SET value = CAST(replace(CAST(value AS TEXT), '{old}', '{new}') AS BLOB)"


@pytest.mark.parametrize(
    ("alteration", "named"),
    [
        (f"{rewrite('0.58', '0.57')} WHERE {TURN_9} = 9", "early: turn 9: signals: the turn is not the one"),
        (f"""{rewrite('"agent"', '"note":1,"agent"')} WHERE {TURN_9} = 9""", "early: turn 9"),
        (f"DELETE FROM records WHERE {TURN_9} = 9", "early: turn 9: its signals were published, but"),
        (f"DELETE FROM records WHERE {TURN_9} = 20", "early: turn 20"),
        (f"DELETE FROM records WHERE {TURN_9} = 1", "early: turn 1"),
        ("DELETE FROM records WHERE stream = 'turns' AND key = CAST('late' AS BLOB)", "late: turn 1"),
        (f"{rewrite('0.58', '0.57')} WHERE {SIGNAL_9} = 9", "turn 9: signals: confidence was 0.57 live"),
        (f"DELETE FROM records WHERE {SIGNAL_9} = 9", "early: turn 9: the replay's signals cannot be found"),
        ("DELETE FROM records WHERE stream = 'findings'", "early: turn 13: the replay's finding"),
        (f"{rewrite('alerting', 'ok')} WHERE stream = 'runs'", 'early: summary: status was "ok" live'),
        (f"{rewrite('calibrated', 'streak')} WHERE stream = 'policies'", "changing: turn 6"),
    ],
)
def test_an_altered_embedded_log_fails_and_names_the_first_turn(embedded, tmp_path, alteration, named):
    shutil.copytree(embedded[0].log, tmp_path / "copy")
    with sqlite3.connect(tmp_path / "copy/log.sqlite") as db:
        for stream in ("turns", "signals"):
            batches.split(db, stream, 2**62)
        assert db.execute(alteration).rowcount
    result = Where(tmp_path / "copy").audit("--verify")
    assert result.returncode == 1, result.stderr
    assert named in result.stdout


def test_altered_or_expired_kafka_records_are_never_passed_as_whole(kafka, prefix):
    where = Where.on_kafka(kafka, prefix)
    with where.serve() as server:
        post(server, drifting("r"))
        summary_when(server, "r", turns=20)
    forged = {**where.published("signals", "r")[6], "confidence": 0.1}
    where.append("signals", [Entry(b"r", json.dumps(forged).encode())])
    result = where.audit("--verify", "--run", "r")
    assert (result.returncode, "r: turn 7: signals: confidence was 0.1 live" in result.stdout) == (1, True)

    async def expire_start(partition):
        async with admin_client(where.log) as admin:
            await admin.delete_records(
                {TopicPartition(where.log.topic("turns"), partition): RecordsToDelete(5)}
            )

    asyncio.run(expire_start(where.latest()["r"]["log"]["partition"]))
    one, every = where.audit("--run", "r"), where.audit("--format", "json")
    assert (one.returncode, one.stdout) == (2, "")
    assert "retention has removed the start of run 'r'" in one.stderr
    assert (every.stdout, "left out 1 run whose start retention has removed: r" in every.stderr) == ("", True)
