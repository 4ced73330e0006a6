"""A large write to a stream that only grows, as a few compressed rows.

A row and its indexes cost more than a turn takes to compress. A batch's row has no key, and its position is
its last record's offset.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from itertools import starmap

import msgspec

from driftline.log.base import NO_END, Entry, Record, Stream
from driftline.log.embedded.compression import QUICK, chunks, compress, decompress
from driftline.log.statements import replace_rows

MARK = "batch"

_SELECT = (
    "SELECT 0, position, time, key, value, mark FROM records"
    f" WHERE stream = ? AND key IS NULL AND mark = '{MARK}'"
)

_entries = msgspec.msgpack.Decoder(list[tuple[bytes | None, bytes | None, str | None]])


def as_rows(
    stream: Stream, first: int, time: float, entries: Sequence[Entry]
) -> Iterator[tuple[object, ...]]:
    for chunk in chunks(entries):
        first += len(chunk)
        yield stream, first - 1, time, None, compress([(e.key, e.value, e.mark) for e in chunk], QUICK), MARK


def records_of(row: Record, start: int = 0, end: int = NO_END, key: bytes | None = None) -> list[Record]:
    """With a key, only its records."""
    entries, time = decompress(row.value or b"", _entries, f"the batch up to record {row.offset}"), row.time
    return [
        Record(0, offset, time, own_key, value, mark)
        for offset, (own_key, value, mark) in enumerate(entries, row.offset + 1 - len(entries))
        if (key is None or own_key == key) and start <= offset < end
    ]


def first_offset(db: sqlite3.Connection, stream: Stream, position: int) -> int:
    """Of the row at that position, whether or not it is a batch."""
    row = db.execute(f"{_SELECT} AND position = ?", (stream, position)).fetchone()
    return records_of(Record(*row))[0].offset if row else position


def split(db: sqlite3.Connection, stream: Stream, before: int) -> None:
    """Gives each record before that offset a row of its own, by which it can be removed."""
    first = f"{_SELECT} ORDER BY position LIMIT 1"
    while rows := list(starmap(Record, db.execute(first, (stream,)))):
        if (records := records_of(rows[0]))[0].offset >= before:
            return
        replace_rows(db, "records", [(stream, r.offset, r.time, r.key, r.value, r.mark) for r in records])
