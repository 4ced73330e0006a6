"""Older records of the embedded log, compressed.

A stretch of one stream, a segment, is sorted by key and cut into blocks. A run's records then lie together,
which compresses well, and a read by key opens only the blocks that hold them.
"""

import sqlite3
from collections.abc import Callable, Generator, Sequence
from operator import attrgetter

import msgspec
from xxhash import xxh3_64_intdigest

from driftline.log.base import Record, Stream
from driftline.log.embedded.compression import chunks, compress, decompress
from driftline.log.statements import replace_rows

SCHEMA = """
CREATE TABLE blocks (
    id INTEGER PRIMARY KEY, stream TEXT, segment_end INTEGER, latest REAL, data BLOB
);
CREATE INDEX blocks_by_segment ON blocks (stream, segment_end, latest);
CREATE TABLE block_keys (hash INTEGER, block INTEGER, PRIMARY KEY (hash, block)) WITHOUT ROWID;
"""


class _Row(msgspec.Struct, array_like=True, gc=False):
    offset: int
    time: float
    key: bytes | None
    value: bytes | None
    mark: str | None


_rows = msgspec.msgpack.Decoder(list[_Row])


class Blocks:
    """The caller holds the transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add_segment(self, stream: Stream, records: Sequence[Record]) -> None:
        for block in chunks(sorted(records, key=lambda each: each.key or b"")):
            self._insert(None, stream, records[-1].offset + 1, block)

    def segment_after(self, stream: Stream, start: int, since: float = float("-inf")) -> int | None:
        """The end of the first segment that reaches `start`, and has a record from `since` on."""
        query = "SELECT min(segment_end) FROM blocks WHERE stream = ? AND segment_end > ? AND latest >= ?"
        (segment_end,) = self._db.execute(query, (stream, start, since)).fetchone()
        return None if segment_end is None else int(segment_end)

    def segment(self, stream: Stream, segment_end: int) -> list[Record]:
        records = [each for block in self.of_segment(stream, segment_end) for each in self._load(block)]
        return sorted(records, key=attrgetter("offset"))

    def of_segment(self, stream: Stream, segment_end: int) -> list[int]:
        query = "SELECT id FROM blocks WHERE stream = ? AND segment_end = ?"
        return [block for (block,) in self._db.execute(query, (stream, segment_end))]

    def of_key(self, stream: Stream, key: bytes, start: int = 0) -> list[int]:
        query = (
            "SELECT id FROM block_keys CROSS JOIN blocks ON id = block"
            " WHERE hash = ? AND stream = ? AND segment_end > ? ORDER BY segment_end, id"
        )
        return [block for (block,) in self._db.execute(query, (_hash(stream, key), stream, start))]

    def with_key(self, stream: Stream, key: bytes, start: int) -> Generator[list[Record], None, None]:
        for block in self.of_key(stream, key, start):
            yield [each for each in self._load(block) if each.key == key and each.offset >= start]

    def remove(self, stream: Stream, blocks: Sequence[int], unwanted: Callable[[Record], bool]) -> int:
        """Returns how many records went."""
        removed = 0
        for block in blocks:
            records = self._load(block)
            if len(kept := [each for each in records if not unwanted(each)]) < len(records):
                removed += len(records) - len(kept)
                query = "SELECT segment_end FROM blocks WHERE id = ?"
                (segment_end,) = self._db.execute(query, (block,)).fetchone()
                self._db.execute("DELETE FROM blocks WHERE id = ?", (block,))
                self._db.executemany(
                    "DELETE FROM block_keys WHERE hash = ? AND block = ?", _key_rows(stream, block, records)
                )
                if kept:
                    self._insert(block, stream, segment_end, kept)
        return removed

    def _insert(self, block: int | None, stream: Stream, segment_end: int, records: list[Record]) -> None:
        rows = [_Row(each.offset, each.time, each.key, each.value, each.mark) for each in records]
        row = (block, stream, segment_end, max(map(attrgetter("time"), records)), compress(rows))
        block = self._db.execute("INSERT INTO blocks VALUES (?, ?, ?, ?, ?)", row).lastrowid
        replace_rows(self._db, "block_keys", _key_rows(stream, block, records))

    def _load(self, block: int) -> list[Record]:
        (data,) = self._db.execute("SELECT data FROM blocks WHERE id = ?", (block,)).fetchone()
        rows = decompress(data, _rows, f"block {block}")
        return [Record(0, row.offset, row.time, row.key, row.value, row.mark) for row in rows]


def _key_rows(stream: Stream, block: int | None, records: list[Record]) -> list[tuple[int, int | None]]:
    return [(_hash(stream, key), block) for key in {each.key for each in records} if key is not None]


def _hash(stream: Stream, key: bytes) -> int:
    """Six bytes on disk. A collision only opens a block in vain."""
    return xxh3_64_intdigest(stream.encode() + key) >> 17
