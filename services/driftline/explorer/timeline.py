"""A run's turns, replayed from the log into a scratch file and carried on as the run grows."""

import asyncio
import logging
import sqlite3
from collections import OrderedDict

import msgspec

from driftline.audit.replay import Replay, StartRemovedError, location_of, require_start
from driftline.errors import DriftlineError
from driftline.events.controls import Embedding
from driftline.events.outputs import Signals, Summary
from driftline.events.policy import SystemPolicy
from driftline.explorer.views import ROW_FIELDS, Rules, TurnText, rules_of, shorten, view_turn, with_signals
from driftline.gateway.refusal import RefusedError
from driftline.log.base import Log
from driftline.observer.detectors.corridor.corridor import add_semantic_drift
from driftline.processor.partition import FoldResult

logger = logging.getLogger(__name__)

# A table of more rows than this is taller than a browser can scroll.
MAX_TURNS = 250_000
MAX_CACHED_RUNS = 32
MAX_CACHED_BYTES = 1_000_000_000

_PAGE_TURNS = 10_000
_PREVIEW_CHARS = 3000
# The processor shares this event loop, so the replay gives way after each slice.
_SLICE_RECORDS = 200
# After this long a request takes the turns replayed so far, and the page asks again.
_PATIENCE_S = 0.4

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -1000;
CREATE TABLE rows (turn INTEGER PRIMARY KEY, cursor INTEGER, row BLOB);
CREATE INDEX rows_by_cursor ON rows (cursor);
CREATE TABLE texts (turn INTEGER PRIMARY KEY, text BLOB);
"""

_to_json = msgspec.json.Encoder().encode


class Turns(msgspec.Struct):
    """The rows that are new or changed since a cursor. A cursor is a log offset, so any replica knows it."""

    rows: list[msgspec.Raw]
    cursor: int
    more: bool
    rules: dict[str, Rules]
    """By the policy's digest."""
    notices: list[str]
    fields: tuple[str, ...] = ROW_FIELDS


class Timeline:
    def __init__(self, log: Log, run: Summary) -> None:
        location = location_of(run)
        self.size = 0
        self._log = log
        self._run = run
        self._start = location.first_offset
        self._replay = Replay(log, location.partition, slice_records=_SLICE_RECORDS)
        self._reached = 0
        self._count = 0
        self._policies: dict[str, SystemPolicy] = {}
        self._problem: str | None = None
        self.closed = False
        self._replaying: asyncio.Task[None] | None = None
        self._db = sqlite3.connect("")
        self._db.executescript(_SCHEMA)

    @property
    def busy(self) -> bool:
        return self._replaying is not None and not self._replaying.done()

    async def catch_up(self, run: Summary) -> None:
        self._run = run
        if not self.busy and self._behind():
            self._replaying = asyncio.create_task(self._replay_to(location_of(run).last_offset + 1))
        if self._replaying is not None and self.busy:
            await asyncio.wait([self._replaying], timeout=_PATIENCE_S)
        if self.closed:
            raise RefusedError(503, self._problem or "the run is being read again")

    def since(self, cursor: int) -> Turns:
        # A page ends where a cursor does, so that none is half delivered.
        query = "SELECT cursor FROM rows WHERE cursor > ? ORDER BY cursor LIMIT 1 OFFSET ?"
        (until,) = self._db.execute(query, (cursor, _PAGE_TURNS)).fetchone() or (self._reached,)
        rows = self._db.execute("SELECT row FROM rows WHERE cursor > ? AND cursor <= ?", (cursor, until))
        return Turns(
            rows=[msgspec.Raw(row) for (row,) in rows],
            cursor=max(cursor, until),
            more=until < self._reached or (self._behind() and self._problem is None),
            rules={digest: rules_of(policy) for digest, policy in self._policies.items()},
            notices=self._notices(),
        )

    def has(self, turn: int) -> bool:
        return self._db.execute("SELECT 1 FROM texts WHERE turn = ?", (turn,)).fetchone() is not None

    def text(self, turn: int) -> msgspec.Raw | None:
        found = self._db.execute("SELECT text FROM texts WHERE turn = ?", (turn,)).fetchone()
        return msgspec.Raw(found[0]) if found else None

    def preview(self, turn: int) -> TurnText | None:
        text = self.text(turn)
        return None if text is None else shorten(msgspec.json.decode(text, type=TurnText), _PREVIEW_CHARS)

    def close(self) -> None:
        self.closed = True
        if self._replaying is not None:
            self._replaying.cancel()
        self._replay.close()
        self._db.close()

    def _behind(self) -> bool:
        return self._reached <= location_of(self._run).last_offset and self._count < MAX_TURNS

    def _notices(self) -> list[str]:
        notices = [self._problem] if self._problem else []
        if self._count >= MAX_TURNS and self._run.turns > self._count:
            notices.append(
                f"Only the first {self._count:,} turns are listed; driftline audit --signals prints all."
            )
        if self._replay.other_fold_versions:
            notices.append(
                "Another release watched this run, so its turns' signals may differ from the summary."
            )
        return notices

    async def _replay_to(self, end: int) -> None:
        try:
            if not self._reached:
                await require_start(self._log, self._run)
            async for batch in self._replay.batches(self._start, end, self._run.run_id):
                self._problem = None
                self._keep(batch, self._replay.partition.position)
                if self._count >= MAX_TURNS:
                    return
                await asyncio.sleep(0)
            self._reached, self._problem = end, None
        except StartRemovedError:
            self._problem = (
                "Retention has removed the start of this run, so its turns cannot be replayed. "
                "The summary is the one published at the time."
            )
        except DriftlineError as error:
            self._problem = f"Some turns cannot be read now: {error}"
        except Exception as error:
            # The replay is past rows that were not kept, so it must start over.
            logger.exception("could not keep a run's turns")
            self._problem = f"the explorer could not keep the run's turns ({type(error).__name__})"
            self.close()

    def _keep(self, batch: FoldResult, cursor: int) -> None:
        rows, texts = [], []
        for step in batch.outputs.steps[: MAX_TURNS - self._count]:
            row, text = view_turn(step)
            rows.append((step.number, cursor, _to_json(row)))
            texts.append((step.number, _to_json(text)))
            self._policies[step.signals.policy] = step.policy
            self.size += len(rows[-1][2]) + len(texts[-1][1])
        with self._db:
            self._db.executemany("REPLACE INTO rows VALUES (?, ?, ?)", rows)
            self._db.executemany("REPLACE INTO texts VALUES (?, ?)", texts)
            for control in batch.controls:
                if isinstance(control, Embedding):
                    self._add_drift(control, cursor)
        self._count += len(rows)
        self._reached = cursor

    def _add_drift(self, embedding: Embedding, cursor: int) -> None:
        """A measured semantic drift reaches the log after its turn, whose row is then sent again."""
        found = self._db.execute("SELECT row FROM rows WHERE turn = ?", (embedding.turn,)).fetchone()
        if found is None:
            return
        row = msgspec.json.decode(found[0])
        fields = dict(zip(ROW_FIELDS, row, strict=True), run_id="", system="", chain="")
        signals = msgspec.convert(fields, Signals)
        add_semantic_drift(signals, embedding.semantic_drift, self._policies[signals.policy])
        self._db.execute(
            "REPLACE INTO rows VALUES (?, ?, ?)",
            (embedding.turn, cursor, _to_json(with_signals(row, signals))),
        )


class Timelines:
    """The runs looked at most recently."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._cached: OrderedDict[tuple[str, int], Timeline] = OrderedDict()

    def open(self, run: Summary) -> Timeline:
        key = run.run_id, location_of(run).first_offset
        timeline = self._cached.pop(key, None)
        self._make_room()
        if timeline is None or timeline.closed:
            timeline = Timeline(self._log, run)
        self._cached[key] = timeline
        return timeline

    def _make_room(self) -> None:
        cached = self._cached
        # The latest stays whatever its size: it may be the other half of a comparison.
        while len(cached) >= MAX_CACHED_RUNS or (
            len(cached) > 1 and sum(timeline.size for timeline in cached.values()) > MAX_CACHED_BYTES
        ):
            cached.popitem(last=False)[1].close()

    def close(self) -> None:
        while self._cached:
            self._cached.popitem()[1].close()
