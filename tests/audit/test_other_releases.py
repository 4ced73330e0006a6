"""`--verify` on a log that an earlier release folded."""

import contextlib
import json
import sqlite3
from pathlib import Path

import pytest

from driftline.events.parsing import validate_turn
from driftline.observer.fold import FOLD_VERSION, next_link
from tests.support.command import invoke

SAMPLE = Path(__file__).parents[1] / "stored" / "v1-findings"


class Stored:
    def __init__(self, db, folder):
        self.db, self.folder = db, folder

    def rows(self, stream, run_id):
        query = "SELECT position, value FROM records WHERE stream = ? AND key IS ? AND mark IS NULL"
        found = self.db.execute(query, (stream, run_id and run_id.encode()))
        return [(position, json.loads(value)) for position, value in found]

    def alter(self, stream, run_id, index, **changes):
        position, value = self.rows(stream, run_id)[index]
        update = "UPDATE records SET value = ? WHERE stream = ? AND position = ?"
        self.db.execute(update, (json.dumps(value | changes).encode(), stream, position))

    def run_with(self, test):
        keys = self.db.execute("SELECT DISTINCT key FROM records WHERE stream = 'runs' ORDER BY key")
        return next(
            key.decode() for (key,) in keys.fetchall() if test(self.rows("runs", key.decode())[-1][1])
        )

    def verify(self, *options):
        return invoke("audit", "--data", self.folder, "--verify", *options)


@pytest.fixture
def stored(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "log.sqlite", isolation_level=None)) as db:
        db.executescript((SAMPLE / "log.sql").read_text())
        yield Stored(db, tmp_path)


def has_closure(run):
    return run["closure_turn"] is not None


def test_it_passes_and_says_what_it_could_not_compare(stored):
    result = stored.verify()
    assert result.exit_code == 0
    assert "Verified" not in result.stdout
    assert (
        "by fold version 1" in result.stdout and "not their signals, findings or summaries" in result.stdout
    )


def test_other_signals_are_a_note_under_another_version_and_a_failure_under_this_one(stored):
    run_id = stored.run_with(has_closure)
    stored.alter("signals", run_id, 0, confidence=0.01)
    result = stored.verify("--run", run_id)
    assert result.exit_code == 0
    assert f"note: {run_id}: turn 1: signals: confidence was 0.01 live" in result.stdout
    assert "only fold version 1 can prove it" in result.stdout

    stored.alter("policies", None, 0, fold_version=FOLD_VERSION)
    result = stored.verify("--run", run_id)
    assert result.exit_code == 1 and "note:" not in result.stdout


@pytest.mark.parametrize("which", [has_closure, lambda run: run["gaps"]], ids=["in order", "with a gap"])
@pytest.mark.parametrize("change", [{"unread": 1}, {"agent": None}], ids=["changed", "made invalid"])
def test_a_changed_turn_fails(stored, which, change):
    run_id = stored.run_with(which)
    stored.alter("turns", run_id, 1, **change)
    result = stored.verify("--format", "json")
    (difference,) = json.loads(result.stdout)["differences"]
    assert (result.exit_code, difference["run_id"]) == (1, run_id)
    assert difference["turn"] == stored.rows("signals", run_id)[1][1]["turn"]


def test_a_changed_last_turn_fails_though_its_signals_are_gone(stored):
    run_id = stored.run_with(has_closure)
    stored.alter("turns", run_id, -1, unread=1)
    position, _ = stored.rows("signals", run_id)[-1]
    stored.db.execute("DELETE FROM records WHERE stream = 'signals' AND position = ?", (position,))
    assert stored.verify().exit_code == 1


def test_turns_that_were_folded_in_another_order_break_no_chain(stored):
    run_id = stored.run_with(has_closure)
    (first, second, *rest), chain = stored.rows("turns", run_id), ""
    for index, (_, turn) in enumerate([second, first, *rest]):
        chain = next_link(chain, validate_turn(turn).body)
        stored.alter("signals", run_id, index, chain=chain)
    stored.alter("runs", run_id, -1, log=stored.rows("runs", run_id)[-1][1]["log"] | {"chain": chain})
    result = stored.verify()
    assert result.exit_code == 0 and f"note: {run_id}: turn 1" in result.stdout
