import asyncio
import json
import sqlite3
import time

import pytest

from driftline.errors import DriftlineError
from driftline.events.policy import Policy
from driftline.exporter.collector import Exporter
from driftline.log.base import Entry, Record
from driftline.log.sqlite import SqliteLog
from driftline.observer.state import RunState
from driftline.processor.embedded import EmbeddedProcessor
from driftline.processor.owned import OwnedPartition
from driftline.processor.table import TrackedRun, decode_run, encode_run
from tests.support import wait_until
from tests.support.command import invoke
from tests.support.harness import Where, post
from tests.support.runs import drifting


def test_a_second_writer_a_taken_port_and_a_missing_log_are_clear_errors(tmp_path):
    with Where(tmp_path / "data").serve() as server:
        errors = {
            "another driftline is using": invoke("serve", "--data", tmp_path / "data", "--port", 0),
            f"cannot listen on 127.0.0.1:{server.port}": invoke(
                "serve", "--data", tmp_path / "b", "--port", server.port
            ),
            "there is no driftline log in": invoke("audit", "--data", tmp_path / "c"),
        }
    for message, result in errors.items():
        assert (result.returncode, result.stderr.count("\n")) == (2, 1)
        assert message in result.stderr


def test_a_newer_format_is_refused_untouched(tmp_path):
    asyncio.run(SqliteLog(tmp_path).close())
    with sqlite3.connect(tmp_path / "log.sqlite") as db:
        db.execute("PRAGMA user_version = 3")
    with pytest.raises(DriftlineError, match="has format 3"):
        SqliteLog(tmp_path)
    with pytest.raises(DriftlineError, match="has format 2"):
        decode_run(b"\x02" + encode_run(TrackedRun(RunState("r", "s")))[1:])


def test_retention_takes_a_run_from_a_live_server(tmp_path):
    where = Where(tmp_path)
    with where.serve("--retention", "1s", "--max-size", "1GB") as server:
        post(server, drifting("brief"))
        wait_until(lambda: "1 of runs" in server.log)
        wait_until(lambda: server.get("/v1/runs/brief").status_code == 404)
        assert (server.metric("driftline_open_findings"), server.metric("driftline_lag_records")) == (0, 0)
    assert "retention of 1s deleted the oldest records: 20 of turns" in server.log
    assert [record.key for record in where.records("state")] == [b"position"]


@pytest.mark.parametrize("fault", ["unencodable state", "huge state", "huge summary", "unreadable state"])
async def test_a_run_that_cannot_be_stored_costs_no_other_run(tmp_path, fault):
    log, policy = SqliteLog(tmp_path), Policy()
    owned = OwnedPartition(0, log, policy, Exporter(policy), [])
    if fault == "unreadable state":
        owned.restore([Record(0, 0, 0, b"run/odd", b"\x01\xc1")])
    turns = [*drifting("odd"), *drifting("sound")]
    owned.fold([Record(0, at, 0, t["run_id"].encode(), json.dumps(t).encode()) for at, t in enumerate(turns)])
    odd = owned.partition.table.active["odd"]
    odd.forwarded = {"unencodable state": {0: 2**70}, "huge state": dict.fromkeys(range(10**6), 1)}.get(fault)
    if fault == "huge summary":
        odd.state.system = "x" * 1_100_000
    writes = owned.checkpoint()
    await log.close()
    (letter,) = (json.loads(entry.value) for entry in writes["dead-letters"])
    assert (letter["key"], letter["reason"]) == ("odd", "internal")
    assert max(len(entry.value or b"") for entry in writes["runs"]) < 10_000
    saved = {entry.key for entry in writes["state"] if entry.value}
    assert saved - {b"run/odd"} == {b"run/sound", b"position"}
    assert (b"run/odd" in saved) == (fault in ("huge summary", "unreadable state"))


@pytest.mark.parametrize(("error_s", "expires_after_s"), [(365 * 86_400, 600), (-365 * 86_400, 86_400)])
async def test_a_start_with_a_wrong_clock_neither_drops_a_run_nor_keeps_it_for_good(
    tmp_path, monkeypatch, error_s, expires_after_s
):
    log, policy, now = SqliteLog(tmp_path), Policy(), time.time()
    state = RunState("r", "s")
    state.phase = "idle"
    monkeypatch.setattr("driftline.processor.owned.steady_time", lambda: now + error_s)
    owned = OwnedPartition(0, log, policy, Exporter(policy), [])
    owned.restore([Record(0, 0, 0, b"run/r", encode_run(TrackedRun(state, touched_at=now)))])
    await log.close()
    assert owned.due(behind=False) == []
    now += expires_after_s + 1
    assert [json.loads(entry.value)["control"] for entry in owned.due(behind=False)] == ["expire"]


@pytest.mark.parametrize("ending", ["quiet", "stop", "finding"])
async def test_outputs_wait_for_one_checkpoint_until_there_is_cause(tmp_path, monkeypatch, ending):
    monkeypatch.setattr("driftline.processor.owned._CHECKPOINT_SHARE", 1e-12)
    monkeypatch.setattr("driftline.processor.embedded._CHECKPOINT_EVERY_S", (0, 1e9))
    monkeypatch.setattr("driftline.processor.embedded._FINDING_WAITS_S", 0)
    monkeypatch.setattr("driftline.log.embedded.store._BATCH_RECORDS", 4)
    # Turns that are compressed together are read together, whatever the size of a batch.
    monkeypatch.setattr("driftline.log.embedded.store._FEWEST_TOGETHER", 100)
    log, stop, saved = SqliteLog(tmp_path), asyncio.Event(), []
    turns = drifting("r")[: 20 if ending == "finding" else 12]
    await log.append("turns", [Entry(b"r", json.dumps(turn).encode()) for turn in turns])
    append, fold = log.append_together, OwnedPartition.fold

    async def note(writes):
        await append(writes)
        if writes.get("signals"):
            saved.append((len(writes["signals"]), json.loads(writes["state"][-1].value)["offset"]))
            if saved[-1][1] == len(turns):
                stop.set()

    def fold_then_stop(owned, records):
        if ending == "stop" and records[0].offset:
            stop.set()
        return fold(owned, records)

    monkeypatch.setattr(log, "append_together", note)
    monkeypatch.setattr(OwnedPartition, "fold", fold_then_stop)
    await EmbeddedProcessor(log, Policy(), Exporter(Policy())).run(stop)
    await log.close()
    # The first is saved at once, since nothing says yet what a checkpoint costs.
    later = {"quiet": [(8, 12)], "stop": [(4, 8)], "finding": [(12, 16), (4, 20)]}
    assert saved == [(4, 4), *later[ending]]
