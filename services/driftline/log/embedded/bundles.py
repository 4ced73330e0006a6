"""The values of summaries and states, compressed together, since one run's are much like the next one's.

Any of them may be replaced, so each keeps a row, whose mark names the bundle that has its value. A bundle
that has lost a row is stale: it goes once it has none left, or when the rest are bundled anew.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from functools import lru_cache

import msgspec

from driftline.log.base import Record, Stream
from driftline.log.embedded.compression import chunks, compress, decompress
from driftline.log.statements import execute_in, replace_rows

BUNDLED: tuple[Stream, ...] = ("runs", "state")

SCHEMA = f"""
CREATE TABLE bundles (
    id INTEGER PRIMARY KEY AUTOINCREMENT, stream TEXT, first INTEGER, last INTEGER, held INTEGER, data BLOB
);
CREATE TABLE stale_bundles (id INTEGER PRIMARY KEY);
CREATE TRIGGER going_stale AFTER DELETE ON records WHEN old.mark IS NOT NULL AND old.stream IN {BUNDLED}
BEGIN INSERT OR IGNORE INTO stale_bundles VALUES (old.mark); END;
"""

_ITS_ROWS = "records.stream = bundles.stream AND position BETWEEN first AND last AND mark = CAST(id AS TEXT)"
_STALE = "stale_bundles CROSS JOIN bundles USING (id)"

_values = msgspec.msgpack.Decoder(dict[int, bytes | None])


class Bundles:
    """The caller holds the transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add(self, stream: Stream, records: Iterable[Record]) -> None:
        """They come in order. Their rows are written anew, so these lie close together."""
        rows = []
        for chunk in chunks(records):
            data = compress({each.offset: each.value for each in chunk})
            row = (stream, chunk[0].offset, chunk[-1].offset, len(chunk), data)
            bundle = str(self._db.execute("INSERT INTO bundles VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid)
            rows += [(stream, each.offset, each.time, each.key, None, bundle) for each in chunk]
        replace_rows(self._db, "records", rows)

    def filled(self, records: Iterable[Record]) -> Iterator[Record]:
        """Gives the records of rows their values."""
        load = lru_cache(maxsize=16)(self._load)
        for record in records:
            if record.mark is not None:
                record.value, record.mark = load(record.mark).get(record.offset), None
            yield record

    def stale(self, stream: Stream, share_left: float) -> list[int]:
        """Those with at most that share of their values still wanted."""
        query = (
            f"SELECT id FROM {_STALE} WHERE stream = ?"
            f" AND (SELECT count(*) FROM records WHERE {_ITS_ROWS}) <= held * ? ORDER BY first"
        )
        return [bundle for (bundle,) in self._db.execute(query, (stream, share_left))]

    def renew(self, stream: Stream, bundles: list[int]) -> None:
        """Bundles anew what is left of these."""
        query = (
            "SELECT position, time, key, value, mark FROM bundles"
            f" CROSS JOIN records ON {_ITS_ROWS} WHERE bundles.stream = '{stream}' AND id IN"
        )
        rows = sorted(execute_in(self._db, query, bundles))
        records = list(self.filled(Record(0, *row) for row in rows))
        self.add(stream, records)
        self._remove(bundles)

    def remove_empty(self) -> None:
        query = f"SELECT id FROM {_STALE} WHERE NOT EXISTS (SELECT 1 FROM records WHERE {_ITS_ROWS})"
        self._remove([bundle for (bundle,) in self._db.execute(query)])

    def _remove(self, bundles: list[int]) -> None:
        for table in ("bundles", "stale_bundles"):
            execute_in(self._db, f"DELETE FROM {table} WHERE id IN", bundles)

    def _load(self, bundle: str) -> dict[int, bytes | None]:
        row = self._db.execute("SELECT data FROM bundles WHERE id = ?", (bundle,)).fetchone()
        return decompress(row[0] if row else b"", _values, f"bundle {bundle}")
