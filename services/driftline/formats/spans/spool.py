"""Holds spans until the input ends, since a file has them in any order and a trace may cross files."""

import itertools
import os
import sqlite3
from collections.abc import Iterator
from typing import Any

import orjson

from driftline.errors import DriftlineError
from driftline.formats.problems import OnProblem, Problem, UnreadableError
from driftline.formats.spans.exports import Json, trace_of
from driftline.formats.spans.span import RunFrom

Place = tuple[str, int]

# A trace is mapped whole, so that each span sees its parents, unless it is larger than this.
_MAX_TRACE_BYTES = 16 * 1024 * 1024
# What mapping.py's `_twins` does within one request.
_DROP_TWINS = """
DELETE FROM turns WHERE run IN (
    SELECT run FROM calls AS twin WHERE alone AND EXISTS (
        SELECT 1 FROM calls WHERE response = twin.response AND alone = 0
        AND ended >= twin.started AND started <= twin.ended
    )
)
"""


class SpanStore:
    """A temporary database, which SQLite keeps in memory while it is small and deletes when it closes."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(
            """
            PRAGMA journal_mode = OFF;
            CREATE TABLE pieces (trace TEXT, file BLOB, line INTEGER, body BLOB);
            CREATE INDEX by_trace ON pieces (trace);
            CREATE TABLE turns (run TEXT, ended TEXT, file BLOB, line INTEGER, body BLOB);
            CREATE TABLE calls (run TEXT, response TEXT, started TEXT, ended TEXT, alone INTEGER);
            CREATE INDEX by_response ON calls (response, alone, ended);
            CREATE INDEX by_run ON turns (run, ended);
            """
        )

    def add(self, resources: list[Json], place: Place) -> None:
        file, line = place
        for resource in resources:
            for scope in resource["scopeSpans"]:
                key = "spans" if "spans" in scope else "logRecords"
                for trace, spans in itertools.groupby(scope[key], trace_of):
                    try:
                        body = orjson.dumps({**resource, "scopeSpans": [{**scope, key: list(spans)}]})
                    except orjson.JSONEncodeError:
                        raise UnreadableError("a span is nested too deeply") from None
                    self._run("INSERT INTO pieces VALUES (?, ?, ?, ?)", trace, os.fsencode(file), line, body)

    def turns(self, run_from: RunFrom, on_problem: OnProblem) -> Iterator[tuple[Any, Place]]:
        """Run by run, in the order that spans ended, so that none is late for a reorder window."""
        # Imported here because it is slow to load and most files have no spans.
        from driftline.formats.spans.mapping import Mapper

        mapper = Mapper(run_from)
        advised: set[str] = set()
        for resources, (file, line) in self._traces():
            reasons: list[str] = []
            advice: list[str] = []
            turns = mapper.map_json({"resourceSpans": resources}, reasons.append, advice.append)
            for reason in reasons:
                on_problem(Problem(file, line, f"in the trace that starts here, {reason}"))
            for remark in advice:
                if remark not in advised:
                    advised.add(remark)
                    on_problem(Problem(file, line, remark, skipped=False))
            for turn in turns:
                # As text, because SQLite's integers stop at 2**63.
                span = turn.get("span", {})
                ended = f"{span.get('end_ns', 2**64):020}"
                row = turn["run_id"], ended, os.fsencode(file), line, orjson.dumps(turn)
                self._run("INSERT INTO turns VALUES (?, ?, ?, ?, ?)", *row)
                if response := span.get("response_id"):
                    alone = not span["ancestors"] and turn["event_id"].startswith(turn["run_id"])
                    call = turn["run_id"], response, f"{span['start_ns']:020}", ended, alone
                    self._run("INSERT INTO calls VALUES (?, ?, ?, ?, ?)", *call)
        self._run(_DROP_TWINS)
        for (run,) in self._run("SELECT run FROM turns GROUP BY run ORDER BY min(ended), run"):
            query = "SELECT file, line, body FROM turns WHERE run = ? ORDER BY ended, rowid"
            for name, line, body in self._run(query, run):
                yield orjson.loads(body), (os.fsdecode(name), line)

    def close(self) -> None:
        self._db.close()

    def _traces(self) -> Iterator[tuple[list[Json], Place]]:
        rows = self._run("SELECT trace, file, line, body FROM pieces ORDER BY trace, rowid")
        for _, pieces in itertools.groupby(rows, lambda row: row[0]):
            for first in pieces:
                resources, size = [], 0
                for *_, body in itertools.chain([first], pieces):
                    resources.append(orjson.loads(body))
                    if (size := size + len(body)) > _MAX_TRACE_BYTES:
                        break
                yield resources, (os.fsdecode(first[1]), first[2])

    def _run(self, statement: str, *values: Any) -> sqlite3.Cursor:
        try:
            return self._db.execute(statement, values)
        except sqlite3.OperationalError as error:
            raise DriftlineError(
                f"cannot sort the spans: {error}; set TMPDIR to a folder with room"
            ) from None
