"""The run table: each run's state, backed by a changelog.

Runs that are live or have open findings stay in memory. The rest wait in a scratch file until they resume
or expire, so memory follows the open runs and not a day's worth of finished ones. A live run that waits only
for its next turn may be packed, as the bytes of its checkpoint, which take a fifth of the room or less.
"""

import heapq
import sqlite3
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

import msgspec

from driftline.errors import DriftlineError
from driftline.observer.state import RunState
from driftline.observer.summary import Standing, standing

STATE_VERSION = 1
# What topics/topics.yaml lets the changelog take, less room for the key.
MAX_STATE_BYTES = 2_000_000

_HEADER = bytes([STATE_VERSION])


class ShelfError(DriftlineError):
    """The scratch file failed, and the table can no longer be trusted."""


class TrackedRun(msgspec.Struct, omit_defaults=True, gc=False):
    """A run's state, and what the processor knows about it that the fold must not."""

    state: RunState
    first_offset: int = 0
    last_offset: int = 0
    started_at: float = 0.0
    """By the log's clock, as is `updated_at`."""
    updated_at: float = 0.0
    touched_at: float = 0.0
    """By the processor's clock, as is `raised_at`, so that a backlog is not mistaken for silence."""
    raised_at: float = 0.0
    forwarded: dict[int, int] | None = None
    """The last offset taken from each partition that forwarded turns of this run."""
    reported: tuple[int, int, int] = (0, 0, 0)
    """The duplicates, late turns and gaps that the metrics have counted."""
    counted: dict[str, float] | None = None
    """What the metrics by release have counted of it."""

    @property
    def resting(self) -> bool:
        state = self.state
        return state.phase != "live" and not state.open_findings and not state.order.waiting

    @property
    def can_be_packed(self) -> bool:
        """No page names it, and its only timer is the one for silence."""
        state = self.state
        waits = state.order.waiting or state.order.longest_wait or state.hang.unreported(state)
        return state.phase == "live" and not state.open_findings and not waits


class PackedRun(msgspec.Struct, gc=False):
    """A run's bytes, and what the timers and the gauges need to know without opening them."""

    encoded: bytes
    system: str
    arrivals: int
    touched_at: float
    standing: Standing | None


_encoder = msgspec.msgpack.Encoder()
_decoder = msgspec.msgpack.Decoder(TrackedRun)


def encode_run(run: TrackedRun) -> bytes:
    return _HEADER + _encoder.encode(run)


def decode_run(value: bytes) -> TrackedRun:
    if value[:1] != _HEADER:
        raise DriftlineError(
            f"run state has format {value[0]}, and this release reads format {STATE_VERSION}"
        )
    return _decoder.decode(memoryview(value)[1:])


class RunTable:
    def __init__(self) -> None:
        self.active: dict[str, TrackedRun] = {}
        self.packed: dict[str, PackedRun] = {}
        self._shelf: sqlite3.Connection | None = None

    @property
    def in_memory(self) -> int:
        return len(self.active) + len(self.packed)

    def get(self, run_id: str) -> TrackedRun | None:
        """A packed or resting run becomes active again."""
        if (run := self.active.get(run_id)) is not None:
            return run
        if (packed := self.packed.pop(run_id, None)) is not None:
            run = self.active[run_id] = decode_run(packed.encoded)
            run.touched_at = packed.touched_at
        elif self._shelf is not None:
            for (value,) in self._do("SELECT value FROM runs WHERE id = ?", run_id):
                self.remove(run_id)
                run = self.active[run_id] = decode_run(value)
        return run

    def pack(self, run: TrackedRun, encoded: bytes) -> None:
        state = self.active.pop(run.state.run_id).state
        self.packed[state.run_id] = PackedRun(
            encoded, state.system, state.order.arrivals, run.touched_at, standing(state)
        )

    def shelve(self, run: TrackedRun, encoded: bytes, expires_at: float = 0.0) -> None:
        if self._shelf is None:
            # An empty name is a private temporary file, which goes when it is closed or the process dies.
            self._shelf = sqlite3.connect("")
            self._do("PRAGMA journal_mode = OFF")
            self._do("CREATE TABLE runs (id TEXT PRIMARY KEY, expires_at, arrivals, first_offset, value)")
            self._do("CREATE INDEX runs_by_expiry ON runs (expires_at)")
        row = (run.state.run_id, expires_at, run.state.order.arrivals, run.first_offset, encoded)
        self._do("REPLACE INTO runs VALUES (?, ?, ?, ?, ?)", *row)
        self.active.pop(run.state.run_id, None)

    def remove(self, run_id: str) -> None:
        self.active.pop(run_id, None)
        self.packed.pop(run_id, None)
        self._do("DELETE FROM runs WHERE id = ?", run_id)

    def take_expired(self, now: float, ask_again_at: float, limit: int) -> list[tuple[str, int]]:
        """The id and arrivals of resting runs whose time is up. They stay until they are removed."""
        expired = self._do("SELECT id, arrivals FROM runs WHERE expires_at <= ? LIMIT ?", now, limit)
        for run_id, _ in expired:
            self._do("UPDATE runs SET expires_at = ? WHERE id = ?", ask_again_at, run_id)
        return expired

    def in_order(self) -> Iterator[TrackedRun]:
        """Every run, by its first offset."""
        began = attrgetter("first_offset")
        resting = (
            decode_run(value) for (value,) in self._rows("SELECT value FROM runs ORDER BY first_offset")
        )
        held = [*self.active.values(), *(decode_run(run.encoded) for run in self.packed.values())]
        return heapq.merge(sorted(held, key=began), resting, key=began)

    def close(self) -> None:
        self.active.clear()
        self.packed.clear()
        if self._shelf is not None:
            self._shelf.close()
            self._shelf = None

    def _do(self, statement: str, *values: object) -> list[Any]:
        return list(self._rows(statement, *values))

    def _rows(self, statement: str, *values: object) -> Iterator[Any]:
        try:
            if self._shelf is not None:
                yield from self._shelf.execute(statement, values)
        except sqlite3.Error as error:
            raise ShelfError(
                f"the scratch file of finished runs failed ({error}): make room in the temporary folder, "
                "or name another with TMPDIR"
            ) from None
