"""The embedded log: one SQLite file, one partition, one writing process."""

import asyncio
import contextlib
import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from driftline.log.base import Batches, Entry, LogUnavailableError, Record, Stream
from driftline.log.topics import declared_topics

FORMAT_VERSION = 1

_BATCH_RECORDS = 2000
_BATCH_BYTES = 8_000_000
_EXPIRE_RECORDS = 20_000
# How often a reader looks for records that another process wrote.
_POLL_S = 0.5

_SCHEMA = f"""
BEGIN;
CREATE TABLE streams (name TEXT PRIMARY KEY, first_offset INTEGER NOT NULL, next_offset INTEGER NOT NULL);
CREATE TABLE records (
    stream TEXT NOT NULL, position INTEGER NOT NULL, time REAL NOT NULL, key BLOB, value BLOB, mark TEXT,
    UNIQUE (stream, position)
);
CREATE INDEX records_by_key ON records (stream, key, position);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""

_T = TypeVar("_T")


class SqliteLog:
    partitions = 1

    def __init__(self, directory: Path, *, read_only: bool = False) -> None:
        """A writer creates the log if there is none. Readers may run beside it."""
        self.name = str(directory)
        self._lock: sqlite3.Connection | None = None
        self._grew = asyncio.Event()
        self._write_error: str | None = None
        try:
            self._db = _open_reader(directory) if read_only else self._open_writer(directory)
            version = self._db.execute("PRAGMA user_version").fetchone()[0]
        except (OSError, sqlite3.Error) as error:
            raise LogUnavailableError(f"cannot open the log in {directory}: {error}") from None
        if version != FORMAT_VERSION:
            raise LogUnavailableError(
                f"the log in {directory} has format {version}, and this release reads format {FORMAT_VERSION}"
            )
        self._thread = ThreadPoolExecutor(1, "driftline-sqlite")

    def _open_writer(self, directory: Path) -> sqlite3.Connection:
        directory.mkdir(parents=True, exist_ok=True, mode=0o700)
        # A held transaction is a lock that works on every platform and dies with its process.
        self._lock = sqlite3.connect(directory / "writer.lock", timeout=0, check_same_thread=False)
        try:
            self._lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise LogUnavailableError(f"another driftline is using {directory}") from None
        db = sqlite3.connect(directory / "log.sqlite", check_same_thread=False)
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA journal_size_limit = 67108864")
        if db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0] == 0:
            db.executescript(_SCHEMA)
        return db

    def partition_for(self, key: bytes) -> int:
        return 0

    async def append(self, stream: Stream, entries: Sequence[Entry], partition: int | None = None) -> None:
        await self.append_together({stream: entries})

    async def append_together(self, writes: Mapping[Stream, Sequence[Entry]]) -> None:
        """Writes to several streams, all or nothing."""
        try:
            await self._call(self._write, writes)
        except LogUnavailableError as error:
            self._write_error = str(error)
            raise
        self._write_error = None
        self._grew.set()
        self._grew = asyncio.Event()

    def _write(self, writes: Mapping[Stream, Sequence[Entry]]) -> None:
        now = time.time()
        with self._db as db:
            for stream, entries in writes.items():
                if not entries:
                    continue
                if declared_topics().topics[stream].compacted:
                    replaced = [(stream, entry.key) for entry in entries]
                    db.executemany("DELETE FROM records WHERE stream = ? AND key = ?", replaced)
                    entries = [entry for entry in entries if entry.value is not None]
                first = self._end(stream)
                rows = [(stream, at, now, e.key, e.value, e.mark) for at, e in enumerate(entries, first)]
                db.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)", rows)
                advance = (
                    "INSERT INTO streams VALUES (?1, 0, ?2) ON CONFLICT (name) DO UPDATE SET next_offset = ?2"
                )
                db.execute(advance, (stream, first + len(rows)))

    def _end(self, stream: Stream) -> int:
        return self._bounds(stream)[1]

    def _bounds(self, stream: Stream) -> tuple[int, int]:
        """Only retention moves the start, so an audit can tell its work from a deleted record."""
        row = self._db.execute(
            "SELECT first_offset, next_offset FROM streams WHERE name = ?", (stream,)
        ).fetchone()
        return (row[0], row[1]) if row else (0, 0)

    def _first_offset(self, stream: Stream, since: float) -> int:
        query = "SELECT position FROM records WHERE stream = ? AND time >= ? ORDER BY position LIMIT 1"
        row = self._db.execute(query, (stream, since)).fetchone()
        return int(row[0]) if row else self._end(stream)

    async def bounds(self, stream: Stream, partition: int) -> tuple[int, int]:
        return await self._call(self._bounds, stream)

    async def offset_at(self, stream: Stream, partition: int, time: float) -> int:
        return await self._call(self._first_offset, stream, time)

    async def read(
        self, stream: Stream, partition: int, start: int = 0, end: int | None = None, key: bytes | None = None
    ) -> Batches:
        if end is None:
            # Compaction moves a record past the end while it is being read, so the read must follow it there.
            end = 2**62 if declared_topics().topics[stream].compacted else await self._call(self._end, stream)
        more = start < end
        while more:
            records, more = await self._call(self._select, stream, start, end, key)
            if records:
                start = records[-1].offset + 1
                yield records

    def _select(self, stream: Stream, start: int, end: int, key: bytes | None) -> tuple[list[Record], bool]:
        """A batch, and whether it was full."""
        query = (
            "SELECT 0, position, time, key, value, mark FROM records WHERE stream = ?1 AND position >= ?2"
            f" AND position < ?3 AND {'?4 IS NULL' if key is None else 'key = ?4'} ORDER BY position LIMIT ?5"
        )
        records, size = [], 0
        with contextlib.closing(self._db.execute(query, (stream, start, end, key, _BATCH_RECORDS))) as rows:
            for row in rows:
                records.append(Record(*row))
                size += len(row[4] or b"")
                if size > _BATCH_BYTES:
                    break
        return records, size > _BATCH_BYTES or len(records) == _BATCH_RECORDS

    async def follow(self, stream: Stream, start: int = 0) -> Batches:
        while True:
            grew = self._grew
            async for records in self.read(stream, 0, start):
                start = records[-1].offset + 1
                yield records
            yield []
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_POLL_S):
                    await grew.wait()

    async def enforce_retention(self, now: float, unread_from: int) -> None:
        """Drops what topics/topics.yaml would, but never a turn that the processor has not read."""
        for stream, topic in declared_topics().topics.items():
            if topic.retention_s is not None:
                keep_from = await self._call(self._first_offset, stream, now - topic.retention_s)
                keep_from = min(keep_from, unread_from) if stream == "turns" else keep_from
                while await self._call(self._drop_some, stream, keep_from):
                    pass

    def _drop_some(self, stream: Stream, before: int) -> int:
        oldest = "SELECT rowid FROM records WHERE stream = ? AND position < ? ORDER BY position LIMIT ?"
        with self._db as db:
            db.execute(
                "UPDATE streams SET first_offset = ?2 WHERE name = ?1 AND first_offset < ?2", (stream, before)
            )
            return db.execute(
                f"DELETE FROM records WHERE rowid IN ({oldest})", (stream, before, _EXPIRE_RECORDS)
            ).rowcount

    async def ping(self) -> None:
        if self._write_error is not None:
            # A server that is not ready gets no traffic, so something must find out that the disk has room.
            await self.append("state", [Entry(b"probe", b"")])

    async def close(self) -> None:
        await self._call(self._db.close)
        self._thread.shutdown()
        if self._lock is not None:
            self._lock.close()

    async def _call(self, work: Callable[..., _T], *arguments: Any) -> _T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)
        except sqlite3.Error as error:
            raise LogUnavailableError(f"the log in {self.name} failed: {error}") from None


def _open_reader(directory: Path) -> sqlite3.Connection:
    path = directory / "log.sqlite"
    if not path.is_file():
        raise LogUnavailableError(f"there is no driftline log in {directory}")
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, check_same_thread=False)
