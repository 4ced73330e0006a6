"""What the embedded log's writer does between writes: compress, expire, keep to the cap, give space back."""

import contextlib
import logging
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from driftline.log.base import Record, Stream
from driftline.log.embedded import deletion
from driftline.log.embedded.ages import Ages, remembered
from driftline.log.embedded.bundles import BUNDLED
from driftline.log.embedded.folder import LOG_FILE
from driftline.log.embedded.store import PACKED, SEGMENT_BYTES, Store
from driftline.log.retention import Retention, spell

logger = logging.getLogger(__name__)

Steps = Iterator[list[bytes]]
"""Each step is a short transaction, so that writes can pass between. It gives the runs that it removed."""

# Less than this is not worth a block.
_SMALLEST_SEGMENT_BYTES = 128_000
_FEWEST_ROWS = 100
# A summary or a state that has stood this long is worth compressing, even while others change.
_SETTLED_S = 30.0
_WORTH_RENEWING = 0.5
_SWEEP_EVERY_RECORDS = 4000
_EXPIRE_EVERY_S = (0.25, 600.0)
# Making room goes some way below the cap, so that it is not needed again with the next write.
_ROOM_TO = 0.8


class Upkeep:
    def __init__(self, store: Store, directory: Path, retention: Retention) -> None:
        self._store = store
        self._directory = directory
        self._retention = retention = remembered(store, retention)
        self._ages = Ages(store, retention)
        self._expiring = retention.expiring
        self._next_expiry = 0.0
        self._settled_at = -1
        self._sweep_at = 0
        self._bundled_to = Counter[Stream]()
        self._standing = (time.monotonic(), self._ends())
        self._removed = Counter[Stream]()

    def shrink_format_1(self) -> None:
        """Such a file cannot give space back until it has been rewritten once."""
        if self._store.db.execute("PRAGMA auto_vacuum").fetchone()[0]:
            return
        logger.info("compressing the log in %s, which happens once", self._directory)
        try:
            for _ in self._compress_all():
                pass
            self._store.db.execute("VACUUM")
        except sqlite3.Error as error:
            logger.warning("could not shrink the log, and will try at the next start: %s", error)

    def steps(self, unread_from: int, idle: bool) -> Steps:
        """Neither age nor size removes a turn from `unread_from` on."""
        deleted = False
        for run in deletion.carry_out(self._store):
            deleted = True
            yield [run]
        if self._expiring and time.monotonic() >= self._next_expiry:
            yield from self._expire(unread_from)
            yield from self._renew_bundles()
        yield from self._pack(SEGMENT_BYTES)
        if (written := sum(self._ends().values())) >= self._sweep_at:
            self._sweep_at = written + _SWEEP_EVERY_RECORDS
            self._store.remove_empty_bundles()
        since, ends = self._standing
        if time.monotonic() - since > _SETTLED_S:
            self._standing = (time.monotonic(), self._ends())
            yield from self._renew_bundles(_WORTH_RENEWING)
            yield from self._bundle(ends)
        if (cap := self._retention.max_bytes) is not None and self._disk_bytes() > cap:
            yield from self._make_room(cap, unread_from)
            yield from self._settle()
        elif deleted or (idle and self._settled_at != self._store.db.total_changes):
            yield from self._settle()

    def finish(self) -> None:
        # A full disk must not spoil a clean exit: all this can be done later.
        with contextlib.suppress(sqlite3.Error):
            if self._expiring:
                self._ages.mark()
            for _ in self._settle():
                pass

    def _pack(self, least_bytes: int) -> Steps:
        for stream in PACKED:
            # What arrives meanwhile waits for the next call, or folding would never get its turn.
            for _ in range(self._store.unpacked[stream] // SEGMENT_BYTES + 1):
                if self._store.unpacked[stream] >= least_bytes:
                    self._store.pack(stream)
                    yield []

    def _ends(self) -> dict[Stream, int]:
        return {stream: self._store.bounds(stream)[1] for stream in BUNDLED}

    def _bundle(self, ends: dict[Stream, int]) -> Steps:
        done = self._bundled_to
        for stream, end in ends.items():
            if end - done[stream] >= _FEWEST_ROWS:
                while done[stream] < end:
                    done[stream] = self._store.bundle_rows(stream, done[stream], end)
                    yield []

    def _renew_bundles(self, share_left: float = 1.0) -> Steps:
        """With the whole share, nothing stays of a value that has been replaced or removed."""
        for stream in BUNDLED:
            for _ in self._store.renew_bundles(stream, share_left):
                yield []

    def _compress_all(self) -> Steps:
        yield from self._renew_bundles()
        yield from self._pack(_SMALLEST_SEGMENT_BYTES)
        yield from self._bundle(self._ends())

    def _settle(self) -> Steps:
        yield from self._compress_all()
        for _ in self._store.give_back():
            yield []
        self._settled_at = self._store.db.total_changes

    def _expire(self, unread_from: int) -> Steps:
        shortest, longest = _EXPIRE_EVERY_S
        self._next_expiry = time.monotonic() + min(longest, max(shortest, self._retention.shortest / 100))
        if (doubted_s := self._ages.mark()) > longest:
            logger.warning(
                "the clock is %s further on than this log has seen pass, after a stop or a wrong clock. "
                "That time does not count towards retention",
                spell(doubted_s),
            )
        with self._logged(logging.INFO, f"retention of {spell(self._retention.of('turns') or 0)}"):
            for stream in self._expiring:
                before = self._ages.expired_before(stream)
                before = min(before, unread_from) if stream == "turns" else before
                while before > self._store.bounds(stream)[0] and (
                    oldest := self._store.oldest(stream, before)
                ):
                    yield self._drop(stream, oldest)

    def _make_room(self, cap: int, unread_from: int) -> Steps:
        """Cuts every stream at one moment, the end of the oldest segment, until there is room."""
        store = self._store
        yield from self._compress_all()
        ends = {stream: store.bounds(stream)[1] for stream in self._expiring}
        ends["turns"] = unread_from
        with self._logged(logging.WARNING, f"the cap of {cap / 1e6:,g} MB"):
            while store.pages()[0] > cap * _ROOM_TO:
                heads = {stream: head for stream, end in ends.items() if (head := store.oldest(stream, end))}
                if not heads:
                    return
                until = min(max(r.time for r in heads[stream]) for stream in heads.keys() & PACKED or heads)
                for stream, head in heads.items():
                    while old := head[: next((i for i, r in enumerate(head) if r.time > until), len(head))]:
                        yield self._drop(stream, old)
                        head = store.oldest(stream, ends[stream])

    def _drop(self, stream: Stream, oldest: list[Record]) -> list[bytes]:
        runs = self._store.drop(stream, oldest)
        self._removed[stream] += sum(record.value is not None for record in oldest)
        return runs

    @contextlib.contextmanager
    def _logged(self, level: int, cause: str) -> Iterator[None]:
        try:
            yield
        finally:
            if self._removed.total():
                logger.log(
                    level, "%s deleted the oldest records: %s", cause, deletion.describe(self._removed)
                )
            self._removed.clear()

    def _disk_bytes(self) -> int:
        return sum(path.stat().st_size for path in self._directory.glob(f"{LOG_FILE}*"))
