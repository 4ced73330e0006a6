"""One SQLite statement for many rows, because each step of `executemany` queues for the GIL."""

import sqlite3
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, TypeVar

# Few sizes of statement, so that the compiled ones are used again.
_SIZES = (500, 100, 20, 4, 1)

_T = TypeVar("_T")


def replace_rows(db: sqlite3.Connection, table: str, rows: Sequence[Sequence[Any]]) -> None:
    for some in _portions(rows):
        slots = ",".join([f"({_slots(some[0])})"] * len(some))
        db.execute(f"REPLACE INTO {table} VALUES {slots}", list(chain.from_iterable(some)))


def execute_in(db: sqlite3.Connection, statement: str, values: Sequence[Any]) -> list[Any]:
    """The statement ends in `IN`, and the values complete it."""
    return [row for some in _portions(values) for row in db.execute(f"{statement} ({_slots(some)})", some)]


def _portions(items: Sequence[_T]) -> Iterator[Sequence[_T]]:
    start = 0
    for size in _SIZES:
        while start + size <= len(items):
            yield items[start : start + size]
            start += size


def _slots(values: Sequence[Any]) -> str:
    return ",".join("?" * len(values))
