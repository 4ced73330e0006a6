"""The embedded log's tables. Each method blocks, and is one transaction.

Format 1 has a row for each record, as a small write still does. Format 2 added the tables of `ages` and
`deletion`, and compression. Of a stream that only grows, a large write takes a few rows (`batches`) and
older rows move into `blocks`. Summaries and states keep their rows, with their values in `bundles`.
"""

import contextlib
import sqlite3
import time
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from itertools import starmap

from driftline.log.base import NO_END, RUN_STATE_KEY, Entry, Record, Stream
from driftline.log.embedded import batches, blocks, bundles
from driftline.log.embedded.blocks import Blocks
from driftline.log.embedded.bundles import BUNDLED, Bundles
from driftline.log.embedded.compression import size_of
from driftline.log.statements import execute_in, replace_rows
from driftline.log.topics import declared_topics

FORMAT_VERSION = 2
PACKED: tuple[Stream, ...] = ("turns", "signals", "dead-letters")
SEGMENT_BYTES = 2_000_000

_BATCH_RECORDS = 2000
_BATCH_BYTES = 8_000_000
_STEP_ROWS = 250
_STEP_BUNDLES = 8
# A smaller write gains nothing by being compressed.
_FEWEST_TOGETHER = 16

_FORMAT_1 = """
CREATE TABLE streams (name TEXT PRIMARY KEY, first_offset INTEGER NOT NULL, next_offset INTEGER NOT NULL);
CREATE TABLE records (
    stream TEXT NOT NULL, position INTEGER NOT NULL, time REAL NOT NULL, key BLOB, value BLOB, mark TEXT,
    UNIQUE (stream, position)
);
CREATE INDEX records_by_key ON records (stream, key, position);
"""
# The ages of a format-1 log count back from its newest record, since today's clock may be wrong.
_FORMAT_2 = f"""{blocks.SCHEMA}{bundles.SCHEMA}
CREATE TABLE deletions (run BLOB NOT NULL, asked_at REAL NOT NULL, records INTEGER);
CREATE TABLE clock (age REAL NOT NULL, latest REAL, retention_s REAL);
CREATE TABLE ages (stream TEXT, position INTEGER, age REAL, time REAL, PRIMARY KEY (stream, position))
    WITHOUT ROWID;
INSERT INTO clock SELECT 0, max(time), NULL FROM records;
INSERT INTO ages SELECT stream, max(position) + 1, max(time) - (SELECT latest FROM clock), max(time)
    FROM records GROUP BY stream, CAST(time / 600 AS INTEGER);
PRAGMA user_version = 2;
"""

_Groups = Generator[list[Record], None, None]
"""Records in order, those of one row or block at a time."""


class Store:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.blocks = Blocks(db)
        self.bundles = Bundles(db)
        self.unpacked = Counter[Stream]()
        """Bytes that this writer has in rows."""

    @property
    def version(self) -> int:
        return int(self.db.execute("PRAGMA user_version").fetchone()[0])

    def prepare_to_write(self) -> None:
        """Creates the tables, or adds those that format 1 lacks."""
        self.db.executescript(
            # The first takes effect in a new file, or with a VACUUM.
            "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;"
            "PRAGMA journal_size_limit = 8000000;"
            # On macOS only `fullfsync` flushes the drive's own cache.
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;"
        )
        if steps := "".join([_FORMAT_1, _FORMAT_2][self.version :]):
            self.db.executescript(f"BEGIN; {steps} COMMIT;")
        for stream in PACKED:
            self.unpacked[stream] = sum(map(size_of, self._rows(stream, 0, NO_END)))

    @contextlib.contextmanager
    def transaction(self, kind: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
        self.db.execute(f"BEGIN {kind}")
        with self.db:
            yield self.db

    def write(self, writes: Mapping[Stream, Sequence[Entry]]) -> None:
        with self.transaction() as db:
            for stream, entries in writes.items():
                if entries and declared_topics().topics[stream].compacted:
                    replaced = f"DELETE FROM records WHERE stream = '{stream}' AND key IN"
                    execute_in(db, replaced, [entry.key for entry in entries])
                    entries = [entry for entry in entries if entry.value is not None]
                self._insert(stream, entries)
        for stream in writes.keys() & PACKED:
            self.unpacked[stream] += size_of(writes[stream])

    def _insert(self, stream: Stream, entries: Sequence[Entry]) -> None:
        if not entries:
            return
        now, (_, first), many = time.time(), self.bounds(stream), len(entries) >= _FEWEST_TOGETHER
        if many and stream in PACKED:
            replace_rows(self.db, "records", list(batches.as_rows(stream, first, now, entries)))
        elif many and stream in BUNDLED and any(entry.value for entry in entries):
            self.bundles.add(
                stream, [Record(0, at, now, e.key, e.value) for at, e in enumerate(entries, first)]
            )
        else:
            rows = [(stream, at, now, e.key, e.value, e.mark) for at, e in enumerate(entries, first)]
            replace_rows(self.db, "records", rows)
        self.db.execute(
            "INSERT INTO streams VALUES (?1, 0, ?2) ON CONFLICT (name) DO UPDATE SET next_offset = ?2",
            (stream, first + len(entries)),
        )

    def all_bounds(self) -> dict[Stream, tuple[int, int]]:
        return {name: (first, end) for name, first, end in self.db.execute("SELECT * FROM streams")}

    def bounds(self, stream: Stream) -> tuple[int, int]:
        """Only retention moves the start, so an audit can tell its work from a deleted record."""
        query = "SELECT first_offset, next_offset FROM streams WHERE name = ?"
        row = self.db.execute(query, (stream,)).fetchone()
        return (row[0], row[1]) if row else (0, 0)

    def _has_blocks(self, stream: Stream) -> bool:
        return stream in PACKED and self.version > 1

    def offset_at(self, stream: Stream, since: float) -> int:
        with self.transaction("DEFERRED") as db:
            if self._has_blocks(stream) and (segment_end := self.blocks.segment_after(stream, 0, since)):
                return next(r.offset for r in self.blocks.segment(stream, segment_end) if r.time >= since)
            query = "SELECT position FROM records WHERE stream = ? AND time >= ? ORDER BY position LIMIT 1"
            row = db.execute(query, (stream, since)).fetchone()
            return batches.first_offset(db, stream, row[0]) if row else self.bounds(stream)[1]

    def select(
        self, stream: Stream, start: int, end: int, key: bytes | None
    ) -> tuple[list[list[Record]], bool]:
        """Some batches, and whether more may follow."""
        with self.transaction("DEFERRED"):
            if self._has_blocks(stream) and (packed := self._packed(stream, start, key)):
                wanted = [record for record in packed if record.offset < end]
                starts = range(0, len(wanted), _BATCH_RECORDS)
                return [wanted[at : at + _BATCH_RECORDS] for at in starts], len(wanted) == len(packed)
            records, full = _some(self._rows(stream, start, end, key), _BATCH_RECORDS, _BATCH_BYTES)
            return [records] if records else [], full

    def _packed(self, stream: Stream, start: int, key: bytes | None) -> list[Record]:
        if key is not None:
            return _some(self.blocks.with_key(stream, key, start), _BATCH_RECORDS, _BATCH_BYTES)[0]
        while segment_end := self.blocks.segment_after(stream, start):
            if records := [each for each in self.blocks.segment(stream, segment_end) if each.offset >= start]:
                return records
            start = segment_end
        return []

    def _rows(self, stream: Stream, start: int, end: int, key: bytes | None = None) -> _Groups:
        """The records that are not in blocks."""
        query = "SELECT 0, position, time, key, value, mark FROM records WHERE stream = ?1 AND position >= ?2"
        if key is not None:
            query = f"{query} AND key = ?3 UNION ALL {query} AND key IS NULL AND mark = '{batches.MARK}'"
        values = (stream, start) if key is None else (stream, start, key)
        with contextlib.closing(self.db.execute(f"{query} ORDER BY position", values)) as cursor:
            rows = starmap(Record, cursor)
            for row in self.bundles.filled(rows) if stream in BUNDLED else rows:
                if row.mark == batches.MARK:
                    yield batches.records_of(row, start, end, key)
                elif row.offset < end:
                    yield [row]
                if row.offset + 1 >= end:
                    return

    def bundle_rows(self, stream: Stream, start: int, end: int) -> int:
        """Does some of those that small writes left, and returns where to go on."""
        query = (
            "SELECT 0, position, time, key, value FROM records WHERE stream = ? AND position >= ?"
            " AND position < ? AND value IS NOT NULL ORDER BY position LIMIT ?"
        )
        with self.transaction() as db:
            records = list(starmap(Record, db.execute(query, (stream, start, end, _STEP_ROWS))))
            self.bundles.add(stream, records)
        return records[-1].offset + 1 if len(records) == _STEP_ROWS else end

    def renew_bundles(self, stream: Stream, share_left: float) -> Iterator[None]:
        """Rids those that are down to that share of the values that have gone, a transaction at a time."""
        stale = self.bundles.stale(stream, share_left)
        for start in range(0, len(stale), _STEP_BUNDLES):
            with self.transaction():
                self.bundles.renew(stream, stale[start : start + _STEP_BUNDLES])
            yield

    def remove_empty_bundles(self) -> None:
        with self.transaction():
            self.bundles.remove_empty()

    def pack(self, stream: Stream) -> None:
        """Moves the oldest rows into a segment."""
        with self.transaction() as db:
            records, more = _some(self._rows(stream, 0, NO_END), NO_END, SEGMENT_BYTES)
            if records:
                self.blocks.add_segment(stream, records)
                db.execute(
                    "DELETE FROM records WHERE stream = ? AND position <= ?", (stream, records[-1].offset)
                )
        self.unpacked[stream] = self.unpacked[stream] - size_of(records) if more else 0

    def oldest(self, stream: Stream, before: int) -> list[Record]:
        """As many of the records before that offset as one `drop` should take."""
        packed = self._packed(stream, 0, None) if stream in PACKED else []
        records = packed or _some(self._rows(stream, 0, before), _STEP_ROWS, SEGMENT_BYTES)[0]
        return [record for record in records if record.offset < before]

    def drop(self, stream: Stream, oldest: Sequence[Record]) -> list[bytes]:
        """Moves the stream's start past these. A run goes with its summary: returns the ids of those."""
        before = oldest[-1].offset + 1
        runs = [each.key for each in oldest if stream == "runs" and each.key and each.value]
        with self.transaction() as db:
            db.execute("UPDATE streams SET first_offset = ? WHERE name = ?", (before, stream))
            batches.split(db, stream, before)
            db.execute("DELETE FROM records WHERE stream = ? AND position < ?", (stream, before))
            db.execute("DELETE FROM ages WHERE stream = ? AND position <= ?", (stream, before))
            if segment_end := self.blocks.segment_after(stream, oldest[0].offset):
                held = self.blocks.of_segment(stream, segment_end)
                self.blocks.remove(stream, held, lambda record: record.offset < before)
            self.forget(runs)
            self.bundles.remove_empty()
        return runs

    def remove_key(self, stream: Stream, key: bytes) -> int:
        """Within the caller's transaction, as is `forget`. Returns how many records went."""
        batches.split(self.db, stream, NO_END)
        rows = self.db.execute("DELETE FROM records WHERE stream = ? AND key = ?", (stream, key)).rowcount
        return rows + self.blocks.remove(stream, self.blocks.of_key(stream, key), lambda r: r.key == key)

    def forget(self, runs: Sequence[bytes]) -> None:
        """Drops the runs' state, and tells those who follow the summaries."""
        states = [(RUN_STATE_KEY + run,) for run in runs]
        self.db.executemany("DELETE FROM records WHERE stream = 'state' AND key = ?", states)
        self.announce_gone("runs", runs)

    def announce_gone(self, stream: Stream, keys: Sequence[bytes]) -> None:
        """Records with no value, for those who follow the stream."""
        self._insert(stream, [Entry(key, None) for key in keys])

    def pages(self) -> tuple[int, int]:
        """The bytes in use, and those that are free within the file."""
        query = "SELECT * FROM pragma_page_size, pragma_page_count, pragma_freelist_count"
        size, count, free = self.db.execute(query).fetchone()
        return size * (count - free), size * free

    def give_back(self) -> Iterator[None]:
        """Shrinks the files, a transaction at a time."""
        for _ in range(0, self.pages()[1], 4_000_000):
            self.db.executescript("PRAGMA incremental_vacuum(1000)")
            yield
        # Writes wait behind this, so it must not wait long for a reader.
        self.db.executescript(
            "PRAGMA busy_timeout = 100; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 5000"
        )


def _some(groups: _Groups, count: int, size: int) -> tuple[list[Record], bool]:
    """The records of the first few groups, and whether a limit cut them short."""
    taken = list[Record]()
    with contextlib.closing(groups):
        for group in groups:
            taken += group
            size -= size_of(group)
            if size <= 0 or len(taken) >= count:
                return taken, True
    return taken, False
