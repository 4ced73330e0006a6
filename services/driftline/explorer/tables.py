"""The index's scratch SQLite file, which keeps memory flat however many runs there are."""

import asyncio
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from driftline.errors import DriftlineError
from driftline.log.statements import execute_in, replace_rows

# `listing` covers every filter, so a search never touches the summaries themselves.
# A run is its id and its origin, its first offset, because an id can be used again.
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -16000;
PRAGMA recursive_triggers = ON;
CREATE TABLE runs (
    id BLOB NOT NULL, origin INTEGER, urgency INTEGER, started_at REAL, updated_at REAL, risk REAL,
    status TEXT, standing TEXT, labels BLOB, words BLOB,
    system TEXT, experiment TEXT, condition TEXT, team INTEGER, key BLOB,
    own_start REAL, facts BLOB, summary BLOB, UNIQUE (id, origin)
);
CREATE INDEX listing ON runs (
    urgency, started_at DESC, id, updated_at, risk, status, standing, labels, words
);
CREATE INDEX pairing ON runs (experiment, system, started_at, condition, team, id)
    WHERE experiment IS NOT NULL AND condition IS NOT NULL;
CREATE TABLE findings (
    id BLOB, origin INTEGER, cause TEXT, system TEXT, kind TEXT, name TEXT, agent TEXT, tool TEXT,
    critical INTEGER, open INTEGER, marked TEXT, started_at REAL, updated_at REAL, turn INTEGER, message TEXT
);
CREATE INDEX findings_of_a_run ON findings (id, origin);
CREATE INDEX findings_of_a_cause ON findings (cause, started_at);
CREATE TABLE acts (id BLOB, at REAL, act BLOB);
CREATE INDEX acts_of_a_run ON acts (id);
CREATE TRIGGER forgetting AFTER DELETE ON runs BEGIN
    DELETE FROM findings WHERE id = old.id AND origin = old.origin;
END;
"""

_FILE_FAILURES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_CANTOPEN)

_T = TypeVar("_T")


def _new_file() -> sqlite3.Connection:
    # An empty name is a private temporary file, which goes when it is closed or the process dies.
    db = sqlite3.connect("", check_same_thread=False, isolation_level=None)
    db.executescript(_SCHEMA)
    return db


class IndexUnavailableError(DriftlineError):
    pass


class Tables:
    """All work is done on one thread of its own, off the event loop that the processor shares."""

    def __init__(self) -> None:
        self.losses = 0
        """How often a failed file has been replaced by an empty one."""
        self._db = _new_file()
        self._thread = ThreadPoolExecutor(1, "driftline-explorer")

    async def call(self, work: Callable[..., _T], *arguments: Any) -> _T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, self._do, work, arguments)
        except sqlite3.Error as error:
            raise IndexUnavailableError(f"the explorer's temporary file failed: {error}") from None

    def _do(self, work: Callable[..., _T], arguments: Sequence[Any]) -> _T:
        try:
            return work(*arguments)
        except sqlite3.Error as error:
            # It has no journal, so nothing in it can be trusted after a failed write.
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _FILE_FAILURES:
                self._db.close()
                self._db, self.losses = _new_file(), self.losses + 1
            raise

    def rows(self, statement: str, *values: Any) -> list[Any]:
        """Only within `call`, as are `rows_in` and `write`."""
        return self._db.execute(statement, values).fetchall()

    def rows_in(self, statement: str, values: Sequence[Any]) -> list[Any]:
        return execute_in(self._db, statement, values)

    def write(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        replace_rows(self._db, table, rows)

    async def close(self) -> None:
        await self.call(self._db.close)
        self._thread.shutdown()
