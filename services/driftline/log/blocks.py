"""Older records of the embedded log, compressed.

A stretch of one stream, a segment, is sorted by key and cut into blocks. A run's records then lie together,
which compresses well, and a read by key opens only the blocks that hold them.
"""

import sqlite3
import sys
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter

import msgspec
from xxhash import xxh3_64_intdigest

from driftline.log.base import Record, Stream

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SCHEMA = """
CREATE TABLE blocks (
    id INTEGER PRIMARY KEY, stream TEXT, segment_end INTEGER, latest REAL, data BLOB
);
CREATE INDEX blocks_by_segment ON blocks (stream, segment_end, latest);
CREATE TABLE block_keys (hash INTEGER, block INTEGER, PRIMARY KEY (hash, block)) WITHOUT ROWID;
"""

_BLOCK_BYTES = 128_000
_COMPRESSION: dict[int, int] = {zstd.CompressionParameter.checksum_flag: 1}


class _Row(msgspec.Struct, array_like=True, gc=False):
    offset: int
    time: float
    key: bytes | None
    value: bytes | None
    mark: str | None


_decode_rows = msgspec.msgpack.Decoder(list[_Row]).decode


def compress(data: bytes) -> bytes:
    return zstd.compress(data, options=_COMPRESSION)


def decompress(data: bytes, what: str) -> bytes:
    try:
        return zstd.decompress(data)
    except zstd.ZstdError as error:
        raise sqlite3.DatabaseError(f"{what} is damaged ({error})") from None


def size_of(record: Record) -> int:
    """About what it takes as a row, with its indexes."""
    return len(record.value or b"") + 100


class Blocks:
    """The caller holds the transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add_segment(self, stream: Stream, records: Sequence[Record]) -> None:
        segment_end, block, size = records[-1].offset + 1, list[Record](), 0
        for count, record in enumerate(sorted(records, key=lambda each: each.key or b""), 1):
            block.append(record)
            size += size_of(record)
            if size >= _BLOCK_BYTES or count == len(records):
                self._insert(None, stream, segment_end, block)
                block, size = [], 0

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

    def with_key(self, stream: Stream, key: bytes, start: int) -> Iterator[Record]:
        for block in self.of_key(stream, key, start):
            yield from (each for each in self._load(block) if each.key == key and each.offset >= start)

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
        data = compress(msgspec.msgpack.encode(rows))
        row = (block, stream, segment_end, max(each.time for each in records), data)
        block = self._db.execute("INSERT INTO blocks VALUES (?, ?, ?, ?, ?)", row).lastrowid
        self._db.executemany("INSERT INTO block_keys VALUES (?, ?)", _key_rows(stream, block, records))

    def _load(self, block: int) -> list[Record]:
        (data,) = self._db.execute("SELECT data FROM blocks WHERE id = ?", (block,)).fetchone()
        rows = _decode_rows(decompress(data, f"block {block}"))
        return [Record(0, row.offset, row.time, row.key, row.value, row.mark) for row in rows]


def _key_rows(stream: Stream, block: int | None, records: list[Record]) -> set[tuple[int, int | None]]:
    return {(_hash(stream, key), block) for key in {each.key for each in records} if key is not None}


def _hash(stream: Stream, key: bytes) -> int:
    """Six bytes on disk. A collision only opens a block in vain."""
    return xxh3_64_intdigest(stream.encode() + key) >> 17
