"""Every run's latest summary, in a scratch SQLite file so that memory stays flat however many there are."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any, TypeVar, get_args

import msgspec

from driftline.audit.replay import decode_summary
from driftline.errors import DriftlineError
from driftline.events.outputs import Location, Status, Summary
from driftline.explorer.listing import RunQuery, labels_of, urgency, words_of
from driftline.log.base import Record

logger = logging.getLogger(__name__)

MAX_SYSTEMS = 500

_MAX_SEARCH_WORDS = 8
_COLUMNS = 11
# One statement for many rows, because each step of executemany queues for the GIL behind a busy fold.
_ROWS_AT_ONCE = 500

# `listing` covers every filter, so a search never touches the summaries themselves.
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -16000;
CREATE TABLE runs (
    id BLOB NOT NULL UNIQUE, urgency INTEGER, updated_at REAL, status TEXT, labels BLOB, system TEXT,
    experiment TEXT, condition TEXT, started_at REAL, words BLOB, summary BLOB
);
CREATE INDEX listing ON runs (urgency, started_at DESC, id, updated_at, status, labels, words);
CREATE INDEX pairing ON runs (experiment, system, condition, started_at) WHERE experiment IS NOT NULL;
"""
# By start, live runs keep their places from one refresh or page to the next.
_ORDERS = {"findings": "urgency, started_at DESC, id", "recent": "updated_at DESC, id"}

_T = TypeVar("_T")


class IndexUnavailableError(DriftlineError):
    pass


class RunPage(msgspec.Struct):
    runs: list[Summary]
    total: int
    counts: dict[str, int]
    """By status, under every filter but `status`."""
    limit: int
    offset: int


class RunIndex:
    """All work is done on one thread of its own, off the event loop that the processor shares."""

    def __init__(self) -> None:
        self.systems: set[str] = set()
        # An empty name is a private temporary file, which goes when it is closed or the process dies.
        self._db = sqlite3.connect("", check_same_thread=False, isolation_level=None)
        self._db.executescript(_SCHEMA)
        self._thread = ThreadPoolExecutor(1, "driftline-explorer")

    async def add(self, records: Sequence[Record]) -> None:
        rows, removed = [], []
        for key, value in {record.key: record.value for record in records}.items():
            if not value:
                removed.append((key,))
            elif (summary := _located_summary(value)) is not None:
                rows.append(_row(summary))
                if len(self.systems) < MAX_SYSTEMS:
                    self.systems.add(summary.system)
        await self._call(self._write, rows, removed)

    def _write(self, rows: list[tuple[Any, ...]], removed: list[tuple[bytes | None]]) -> None:
        self._db.executemany("DELETE FROM runs WHERE id = ?", removed)
        while rows:
            # Few sizes of statement, so that the compiled ones are used again.
            count = next(size for size in (_ROWS_AT_ONCE, 100, 20, 4, 1) if size <= len(rows))
            slots = ",".join([f"({','.join('?' * _COLUMNS)})"] * count)
            self._db.execute(f"REPLACE INTO runs VALUES {slots}", list(chain.from_iterable(rows[:count])))
            rows = rows[count:]

    async def forget_before(self, time: float) -> None:
        await self._rows("DELETE FROM runs WHERE updated_at < ?", [time])

    async def get(self, run_id: str) -> Summary | None:
        found = await self._rows("SELECT summary FROM runs WHERE id = ?", [_key(run_id)])
        return _unpack(found[0][0]) if found else None

    async def page(self, query: RunQuery) -> RunPage:
        return await self._call(self._page, query)

    def _page(self, query: RunQuery) -> RunPage:
        where, values = _filters(query)
        statuses = get_args(Status)
        tallies = ", ".join(f"count(*) FILTER (WHERE status = '{status}')" for status in statuses)
        source = f"FROM runs INDEXED BY listing WHERE {where}"
        counts = dict(
            zip(statuses, self._db.execute(f"SELECT {tallies} {source}", values).fetchone(), strict=True)
        )
        total = counts[query.status] if query.status else sum(counts.values())
        page = RunPage([], total, counts, query.limit, query.offset)
        if query.offset < total:
            order = _ORDERS[query.sort]
            chosen = (
                f"SELECT rowid {source} AND status = coalesce(?, status) ORDER BY {order} LIMIT ? OFFSET ?"
            )
            found = self._db.execute(
                f"SELECT summary FROM runs WHERE rowid IN ({chosen}) ORDER BY {order}",
                [*values, query.status, query.limit, query.offset],
            )
            page.runs = [_unpack(packed) for (packed,) in found.fetchall()]
        return page

    async def partner(self, run: Summary) -> Summary | None:
        """The run of the same system and experiment under the other condition that began nearest in time."""
        if not run.experiment or run.condition is None or run.log is msgspec.UNSET:
            return None
        found = await self._rows(
            "SELECT summary FROM runs WHERE rowid = (SELECT rowid FROM runs INDEXED BY pairing"
            " WHERE experiment = ? AND system = ? AND condition = ? ORDER BY abs(started_at - ?) LIMIT 1)",
            [run.experiment, run.system, other_condition(run.condition), run.log.started_at],
        )
        return _unpack(found[0][0]) if found else None

    async def close(self) -> None:
        await self._call(self._db.close)
        self._thread.shutdown()

    async def _rows(self, statement: str, values: Sequence[Any]) -> list[Any]:
        return await self._call(lambda: self._db.execute(statement, values).fetchall())

    async def _call(self, work: Callable[..., _T], *arguments: Any) -> _T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)
        except sqlite3.Error as error:
            raise IndexUnavailableError(f"the explorer's temporary file failed: {error}") from None


def other_condition(condition: str) -> str:
    return "sanitized" if condition == "raw" else "raw"


def _key(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def _label(text: str) -> bytes:
    """Between bytes that UTF-8 never has, so that no label is found inside another."""
    return b"\xff" + _key(text) + b"\xff"


def _located_summary(value: bytes) -> Summary | None:
    try:
        summary = decode_summary(value)
    except (msgspec.DecodeError, UnicodeError) as error:
        logger.warning("skipped a record on the runs topic that is not a summary: %s", error)
        return None
    return None if summary.log is msgspec.UNSET else summary


def _row(run: Summary) -> tuple[Any, ...]:
    location = run.log
    assert isinstance(location, Location)
    return (
        _key(run.run_id),
        urgency(run),
        location.updated_at,
        run.status,
        b"".join(map(_label, labels_of(run))),
        run.system,
        run.experiment,
        run.condition,
        location.started_at,
        _key(words_of(run)),
        # Without its field names a summary is a fifth of the size.
        msgspec.msgpack.encode(msgspec.structs.astuple(run)),
    )


def _unpack(packed: bytes) -> Summary:
    fields = zip(Summary.__struct_fields__, msgspec.msgpack.decode(packed), strict=True)
    return msgspec.convert(dict(fields), Summary)


def _filters(query: RunQuery) -> tuple[str, list[Any]]:
    """Every filter but `status`. Users' text is only ever a bound value."""
    terms = [("instr(labels, ?)", _label(label)) for label in query.labels()]
    terms += [("instr(words, ?)", _key(word)) for word in query.q.casefold().split()[:_MAX_SEARCH_WORDS]]
    return " AND ".join(term for term, _ in terms) or "1", [value for _, value in terms]
