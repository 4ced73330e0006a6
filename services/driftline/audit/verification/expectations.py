"""What a replay expects to find published. It is kept in a scratch file, since a log can outgrow memory."""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import msgspec
import orjson

from driftline.log.base import Stream

Problem = Literal["differs", "not_published", "not_in_log"]


class Difference(msgspec.Struct):
    run_id: str
    turn: int | None
    """None where only the summary differs."""
    problem: Problem
    detail: str


class Expectations:
    """An entry is a turn's signals, a finding or a summary, identified by its run and a place in that run."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript(
            """
            PRAGMA journal_mode = OFF;
            CREATE TABLE expected (stream, run_id, place, turn, required, value, matched, rival);
            CREATE TABLE superseded (run_id, turn, PRIMARY KEY (run_id, turn)) WITHOUT ROWID;
            CREATE INDEX expected_by_place ON expected (run_id, stream, place);
            CREATE TABLE bodies (run_id, turn, digest, PRIMARY KEY (run_id, turn)) WITHOUT ROWID;
            CREATE TABLE moved (run_id, turn, digest, PRIMARY KEY (run_id, turn, digest)) WITHOUT ROWID;
            """
        )

    def expect(self, stream: Stream, rows: Iterable[tuple[str, int | str, int | None, bool, bytes]]) -> None:
        """Each row is a run, a place, a turn, whether it must have been published by now, and the value."""
        self._db.executemany(
            "INSERT INTO expected VALUES (?, ?, ?, ?, ?, ?, 0, NULL)", ((stream, *row) for row in rows)
        )

    def check(
        self, stream: Stream, run_id: str, place: int | str, value: bytes, binding: bool = True
    ) -> bool:
        """Holds a published value against the replay's. Returns whether the replay has that place at all.

        A value that is not binding can confirm the replay but not contradict it.
        """
        query = "SELECT rowid, value FROM expected WHERE run_id = ? AND stream = ? AND place = ?"
        rows = self._db.execute(query, (run_id, stream, place)).fetchall()
        equal = [
            (row,) for row, expected in rows if expected == value or not _changed_fields(expected, value)
        ]
        self._db.executemany("UPDATE expected SET matched = 1 WHERE rowid = ?", equal)
        if rows and not equal and binding:
            if all(_policies_differ(expected, value) for _, expected in rows):
                self._db.execute("INSERT OR IGNORE INTO superseded VALUES (?, ?)", (run_id, place))
            else:
                self._db.execute("UPDATE expected SET rival = ? WHERE rowid = ?", (value, rows[0][0]))
        return bool(rows)

    def superseded(self, run_id: str, turn: int) -> bool:
        """A worker published the turn and crashed, and the next one folded it again under another policy."""
        query = "SELECT 1 FROM superseded WHERE run_id = ? AND turn = ?"
        return self._db.execute(query, (run_id, turn)).fetchone() is not None

    def excuse(self, stream: Stream, run_ids: Iterable[str]) -> None:
        query = "UPDATE expected SET required = 0 WHERE run_id = ? AND stream = ?"
        self._db.executemany(query, ((run_id, stream) for run_id in run_ids))

    def differences(self) -> Iterator[tuple[Difference, bool]]:
        """Each with whether it puts the run's chain in doubt."""
        wrong = "rival NOTNULL OR required AND NOT matched"
        query = f"SELECT stream, run_id, turn, value, rival FROM expected WHERE {wrong}"
        for stream, run_id, turn, value, rival in self._db.execute(query):
            what = {"signals": "signals", "findings": "finding", "runs": "summary"}[stream]
            if rival is None:
                detail = f"the replay's {what} cannot be found among the published"
                yield Difference(run_id, turn, "not_published", detail), stream == "signals"
                continue
            changed = _changed_fields(value, rival)
            if changed.pop("chain", None):
                changed = {"chain": "the turn is not the one that was folded live", **changed}
            detail = f"{what}: {'; '.join(list(changed.values())[:4])}"
            yield Difference(run_id, turn, "differs", detail), "chain" in changed

    def note_turns(
        self, folded: Iterable[tuple[str, int, int]], moved: Iterable[tuple[str, int, int]]
    ) -> None:
        """Each is a run, its sender's number and the event's hash. The moved were folded under another."""
        self._db.executemany("INSERT OR IGNORE INTO bodies VALUES (?, ?, ?)", folded)
        self._db.executemany("INSERT OR IGNORE INTO moved VALUES (?, ?, ?)", moved)

    def conflicts(self) -> list[tuple[str, int]]:
        """Where two different turns were sent under one number."""
        query = "SELECT DISTINCT run_id, turn FROM moved JOIN bodies USING (run_id, turn)"
        return self._db.execute(f"{query} WHERE moved.digest != bodies.digest").fetchall()

    def close(self) -> None:
        self._db.close()


def _fields(value: bytes) -> dict[str, Any]:
    fields: dict[str, Any] = orjson.loads(value)
    if isinstance(location := fields.pop("log", None), dict):
        # A broker's times are no part of a result, and change if a log is copied.
        fields |= {key: location.get(key) for key in ("chain", "phase", "open_findings")}
    return fields


def _changed_fields(expected: bytes, published: bytes) -> dict[str, str]:
    """Only the published fields count, so that a later release may add some."""
    replayed = _fields(expected)
    return {
        key: f"{key} was {_short(value)} live and is {_short(replayed.get(key))} in the replay"
        for key, value in _fields(published).items()
        if not _agrees(replayed.get(key), value)
    }


def _agrees(replayed: Any, published: Any) -> bool:
    if isinstance(replayed, list) and isinstance(published, list):
        return len(replayed) == len(published) and all(map(_agrees, replayed, published))
    if isinstance(replayed, dict) and isinstance(published, dict) and "schema_version" in published:
        return published.items() <= replayed.items()
    return bool(replayed == published)


def _policies_differ(expected: bytes, published: bytes) -> bool:
    return bool(_fields(expected).get("policy") != _fields(published).get("policy"))


def _short(value: Any) -> str:
    return orjson.dumps(value).decode()[:60]
