"""The embedded log's tables. Each method blocks, and is one transaction.

Records are written as rows. Format 2 added compression, of older rows into blocks and of settled summaries
and states in place, and the tables of `retention` and `deletion`.
"""

import contextlib
import itertools
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from driftline.log import blocks
from driftline.log.base import RUN_STATE_KEY, Entry, Record, Stream
from driftline.log.blocks import Blocks, compress, decompress, size_of
from driftline.log.topics import declared_topics

FORMAT_VERSION = 2
PACKED: tuple[Stream, ...] = ("turns", "signals", "dead-letters")
REWRITTEN: tuple[Stream, ...] = ("runs", "state")
SEGMENT_BYTES = 2_000_000

_BATCH_RECORDS = 2000
_BATCH_BYTES = 8_000_000
_STEP_ROWS = 250
_NO_END = 2**62
# In the place of a mark, which only turns have.
_COMPRESSED = "zstd"

_FORMAT_1 = """
CREATE TABLE streams (name TEXT PRIMARY KEY, first_offset INTEGER NOT NULL, next_offset INTEGER NOT NULL);
CREATE TABLE records (
    stream TEXT NOT NULL, position INTEGER NOT NULL, time REAL NOT NULL, key BLOB, value BLOB, mark TEXT,
    UNIQUE (stream, position)
);
CREATE INDEX records_by_key ON records (stream, key, position);
"""
# The ages of a format-1 log count back from its newest record, since today's clock may be wrong.
_FORMAT_2 = f"""{blocks.SCHEMA}
CREATE TABLE deletions (run BLOB NOT NULL, asked_at REAL NOT NULL, records INTEGER);
CREATE TABLE clock (age REAL NOT NULL, latest REAL, retention_s REAL);
CREATE TABLE ages (stream TEXT, position INTEGER, age REAL, time REAL, PRIMARY KEY (stream, position))
    WITHOUT ROWID;
INSERT INTO clock SELECT 0, max(time), NULL FROM records;
INSERT INTO ages SELECT stream, max(position) + 1, max(time) - (SELECT latest FROM clock), max(time)
    FROM records GROUP BY stream, CAST(time / 600 AS INTEGER);
PRAGMA user_version = 2;
"""


class Store:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.blocks = Blocks(db)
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
            query = "SELECT total(length(value) + 100) FROM records WHERE stream = ?"
            self.unpacked[stream] = int(self.db.execute(query, (stream,)).fetchone()[0])

    @contextlib.contextmanager
    def transaction(self, kind: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
        self.db.execute(f"BEGIN {kind}")
        with self.db:
            yield self.db

    def write(self, writes: Mapping[Stream, Sequence[Entry]]) -> None:
        with self.transaction() as db:
            for stream, entries in writes.items():
                if entries and declared_topics().topics[stream].compacted:
                    replaced = [(stream, entry.key) for entry in entries]
                    db.executemany("DELETE FROM records WHERE stream = ? AND key = ?", replaced)
                    entries = [entry for entry in entries if entry.value is not None]
                self._insert(stream, entries)
        for stream in writes.keys() & PACKED:
            self.unpacked[stream] += sum(len(entry.value or b"") + 100 for entry in writes[stream])

    def _insert(self, stream: Stream, entries: Sequence[Entry]) -> None:
        if entries:
            now, (_, first) = time.time(), self.bounds(stream)
            rows = [(stream, at, now, e.key, e.value, e.mark) for at, e in enumerate(entries, first)]
            self.db.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)", rows)
            self.db.execute(
                "INSERT INTO streams VALUES (?1, 0, ?2) ON CONFLICT (name) DO UPDATE SET next_offset = ?2",
                (stream, first + len(rows)),
            )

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
            return int(row[0]) if row else self.bounds(stream)[1]

    def select(
        self, stream: Stream, start: int, end: int, key: bytes | None
    ) -> tuple[list[list[Record]], bool]:
        """Some batches, and whether more may follow."""
        with self.transaction("DEFERRED"):
            if self._has_blocks(stream) and (packed := self._packed(stream, start, key)):
                wanted = [record for record in packed if record.offset < end]
                starts = range(0, len(wanted), _BATCH_RECORDS)
                return [wanted[at : at + _BATCH_RECORDS] for at in starts], len(wanted) == len(packed)
            records, full = self._rows(stream, start, end, key, _BATCH_RECORDS, _BATCH_BYTES)
            return [records] if records else [], full

    def _packed(self, stream: Stream, start: int, key: bytes | None) -> list[Record]:
        if key is not None:
            return _some(self.blocks.with_key(stream, key, start), _BATCH_RECORDS, _BATCH_BYTES)[0]
        while segment_end := self.blocks.segment_after(stream, start):
            if records := [each for each in self.blocks.segment(stream, segment_end) if each.offset >= start]:
                return records
            start = segment_end
        return []

    def _rows(
        self, stream: Stream, start: int, end: int, key: bytes | None, count: int, size: int
    ) -> tuple[list[Record], bool]:
        query = (
            "SELECT 0, position, time, key, value, mark FROM records WHERE stream = ?1 AND position >= ?2"
            f" AND position < ?3 AND {'?4 IS NULL' if key is None else 'key = ?4'} ORDER BY position"
        )
        with contextlib.closing(self.db.execute(query, (stream, start, end, key))) as rows:
            records = itertools.starmap(Record, rows)
            return _some(map(_plain, records) if stream in REWRITTEN else records, count, size)

    def compress_rows(self, stream: Stream, start: int, end: int) -> int:
        """One by one, since any may yet be replaced. Does some of them, and returns where to go on."""
        query = (
            "SELECT position, time, key, value FROM records WHERE stream = ? AND position >= ?"
            " AND position < ? AND mark IS NULL AND value IS NOT NULL ORDER BY position LIMIT ?"
        )
        with self.transaction() as db:
            rows = db.execute(query, (stream, start, end, _STEP_ROWS)).fetchall()
            # Written anew, they lie close together and their old pages are freed.
            db.executemany(
                "REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?)",
                [(stream, *row[:3], compress(row[3]), _COMPRESSED) for row in rows],
            )
        return int(rows[-1][0]) + 1 if len(rows) == _STEP_ROWS else end

    def pack(self, stream: Stream) -> None:
        """Moves the oldest rows into a segment."""
        with self.transaction() as db:
            records, more = self._rows(stream, 0, _NO_END, None, _NO_END, SEGMENT_BYTES)
            if records:
                self.blocks.add_segment(stream, records)
                db.execute(
                    "DELETE FROM records WHERE stream = ? AND position <= ?", (stream, records[-1].offset)
                )
        self.unpacked[stream] = self.unpacked[stream] - sum(map(size_of, records)) if more else 0

    def oldest(self, stream: Stream, before: int) -> list[Record]:
        """As many of the records before that offset as one `drop` should take."""
        packed = self._packed(stream, 0, None) if stream in PACKED else []
        records = packed or self._rows(stream, 0, before, None, _STEP_ROWS, SEGMENT_BYTES)[0]
        return [record for record in records if record.offset < before]

    def drop(self, stream: Stream, oldest: Sequence[Record]) -> list[bytes]:
        """Moves the stream's start past these. A run goes with its summary: returns the ids of those."""
        before = oldest[-1].offset + 1
        runs = [each.key for each in oldest if stream == "runs" and each.key and each.value]
        with self.transaction() as db:
            db.execute("UPDATE streams SET first_offset = ? WHERE name = ?", (before, stream))
            db.execute("DELETE FROM records WHERE stream = ? AND position < ?", (stream, before))
            db.execute("DELETE FROM ages WHERE stream = ? AND position <= ?", (stream, before))
            if segment_end := self.blocks.segment_after(stream, oldest[0].offset):
                held = self.blocks.of_segment(stream, segment_end)
                self.blocks.remove(stream, held, lambda record: record.offset < before)
            self.forget(runs)
        return runs

    def remove_key(self, stream: Stream, key: bytes) -> int:
        """Within the caller's transaction, as is `forget`. Returns how many records went."""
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


def _plain(record: Record) -> Record:
    if record.mark == _COMPRESSED:
        record.value, record.mark = decompress(record.value or b"", f"record {record.offset}"), None
    return record


def _some(records: Iterable[Record], count: int, size: int) -> tuple[list[Record], bool]:
    """The first few, and whether a limit cut them short."""
    taken = []
    for record in records:
        taken.append(record)
        size -= size_of(record)
        if size <= 0 or len(taken) == count:
            return taken, True
    return taken, False
