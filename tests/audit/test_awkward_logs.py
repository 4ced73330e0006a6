"""Logs that crashes, expiry and retention have shaped, built step by step in one process."""

import json
import sqlite3
import time

import pytest

from driftline.audit.diff import PolicyDiff
from driftline.audit.logs import Caveats, audit_log
from driftline.audit.selection import Selection
from driftline.audit.verification.verify import verify
from driftline.errors import DriftlineError
from driftline.events.controls import Expire
from driftline.events.policy import Policy
from driftline.exporter.collector import Exporter
from driftline.log.base import Entry
from driftline.log.embedded import batches
from driftline.log.sqlite import SqliteLog
from driftline.processor.enrich import control_entries
from driftline.processor.owned import OwnedPartition
from tests.support.runs import drifting, steady


class Worker:
    def __init__(self, directory):
        self.directory, self.log = directory, SqliteLog(directory)

    async def restart(self, **keys):
        policy = Policy(keys)
        self.owned = OwnedPartition(0, self.log, policy, Exporter(policy), [])
        async for records in self.log.read("state", 0):
            self.owned.restore(records)
        await self.log.append_together(self.owned.take_over())

    async def take(self, events, checkpoint=True):
        entries = [
            Entry(e["run_id"].encode(), json.dumps(e).encode()) if isinstance(e, dict) else e for e in events
        ]
        await self.log.append("turns", entries)
        async for records in self.log.read("turns", 0, self.owned.partition.position):
            outputs = self.owned.fold(records)
            await self.log.append_together(outputs | (self.owned.checkpoint() if checkpoint else {}))

    def sql(self, statement, *values):
        with sqlite3.connect(self.directory / "log.sqlite") as db:
            return db.execute(statement, values).fetchall()

    def published(self, stream):
        return json.loads(self.sql("SELECT value FROM records WHERE stream = ?", stream)[-1][0])

    def retain_from(self, stream, offset):
        store = self.log._store
        with store.transaction() as db:
            batches.split(db, stream, offset)
            db.execute("DELETE FROM records WHERE stream = ? AND position < ?", (stream, offset))
            db.execute("UPDATE streams SET first_offset = ? WHERE name = ?", (offset, stream))
        self.log._bounds = store.all_bounds()

    async def differences(self, **selection):
        return [each.detail for each in (await verify(self.log, Selection(**selection))).differences.values()]

    async def audit(self, caveats=None, policy=None, **selection):
        return [
            run async for run in audit_log(self.log, Selection(**selection), policy, caveats or Caveats())
        ]


@pytest.fixture
async def worker(tmp_path):
    started = Worker(tmp_path)
    await started.restart()
    yield started
    await started.log.close()


async def test_an_invented_finding_fails(worker):
    await worker.take(drifting("r"))
    invented = {**worker.published("findings"), "id": "0" * 20, "kind": "loop"}
    await worker.log.append("findings", [Entry(b"r", json.dumps(invented).encode())])
    assert await worker.differences() == ["a loop finding was published that the replay does not raise"]


@pytest.mark.parametrize("moved", [{"last_offset": 18}, {"first_offset": -1}, {"first_offset": 5}, None])
async def test_a_summary_cannot_escape_by_moving_or_vanishing(worker, moved):
    await worker.take(drifting("r"))
    summary = worker.published("runs")
    forged = moved and json.dumps({**summary, "findings": [], "log": summary["log"] | moved})
    worker.sql("UPDATE records SET value = ? WHERE stream = 'runs'", (forged or "{").encode())
    assert len(await worker.differences()) == 1
    assert [run.closure_turn for run in await worker.audit()] == [13]


@pytest.mark.parametrize("limit", [2, 20])
async def test_a_crash_and_a_new_policy_leave_an_honest_log(worker, limit):
    await worker.restart(corridor={"max_latency_drift": 1})
    await worker.take(
        [{"run_id": "r", "agent": "A", "latency_s": seconds} for seconds in (0, 9)], checkpoint=False
    )
    await worker.restart(corridor={"max_latency_drift": limit})
    await worker.take([])
    assert await worker.differences() == []


async def test_an_id_that_was_used_again_is_not_merged_with_its_earlier_run(worker):
    old = steady("again", 5)
    await worker.take([*old[:3], *steady("other", 1), *old[3:]])
    await worker.take(control_entries([Expire(run_id="again", arrivals=5)]))
    await worker.take(drifting("again"))
    assert [(run.run_id, run.turns) for run in await worker.audit(system="default")] == [
        ("again", 5),
        ("other", 1),
        ("again", 20),
    ]
    assert await worker.differences() == await worker.differences(system="default") == []

    diff = PolicyDiff()
    for run in await worker.audit():
        diff.note_before(run)
    assert [change for run in await worker.audit(policy=Policy()) for change in diff.changes(run)] == []
    assert diff.runs == 3


async def test_findings_that_retention_took_first_are_not_missed(worker):
    await worker.take(drifting("r"))
    worker.retain_from("findings", 1)
    assert await worker.differences() == []


async def test_an_unnumbered_run_that_lost_its_start_and_its_summary_is_left_out(worker):
    await worker.take([{**turn, "turn": None} for turn in drifting("r")])
    worker.retain_from("turns", 5)
    worker.retain_from("runs", 1)
    caveats = Caveats()
    assert (await worker.audit(caveats), caveats.cut_runs) == ([], {"r"})
    assert await worker.differences() == []


async def test_a_finding_is_held_again_after_a_long_outage(worker, monkeypatch):
    await worker.take([*drifting("r"), {"run_id": "r", "agent": "A", "end_of_run": True}])
    later = time.time() + 3600
    monkeypatch.setattr("driftline.processor.owned.steady_time", lambda: later)
    await worker.restart()
    assert worker.owned.due(behind=False) == []
    later += 301
    assert len(worker.owned.due(behind=False)) == 1


async def test_state_that_is_ahead_of_its_log_is_an_error_and_not_silence(worker):
    await worker.take(steady("r"))
    with pytest.raises(DriftlineError, match="ends at offset 2, but its state is at 20"):
        worker.owned.meet_log(0, 2)
