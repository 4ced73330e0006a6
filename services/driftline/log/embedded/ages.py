"""Tells when a record has expired, without trusting the clock."""

import time
from dataclasses import replace

from driftline.log.base import Stream
from driftline.log.embedded.store import Store
from driftline.log.retention import FOREVER, Retention

# A stop looks just like a clock that has jumped, so either counts for at most this share of a retention.
_UNSEEN_SHARE = 0.1


def remembered(store: Store, given: Retention) -> Retention:
    """A time stays in force until another is given, so a start that forgets the option deletes no more."""
    if given.seconds is None:
        return replace(given, seconds=store.db.execute("SELECT retention_s FROM clock").fetchone()[0])
    if given != FOREVER:
        store.db.execute("UPDATE clock SET retention_s = ?1 WHERE retention_s IS NOT ?1", (given.seconds,))
    return given


class Ages:
    """The log has an age of its own, which grows by the time that a writer has seen pass.

    Each mark says that a stream had reached some offset at some age. A record expires once its mark is old
    enough both by that age and by the wall clock.
    """

    def __init__(self, store: Store, retention: Retention) -> None:
        self._store = store
        self._retention = retention
        self._marked_at = time.monotonic()

    def mark(self) -> float:
        """Returns how much time the wall clock claims that is not believed."""
        now, running = time.time(), time.monotonic()
        with self._store.transaction() as db:
            age, latest = db.execute("SELECT age, coalesce(latest, ?) FROM clock", (now,)).fetchone()
            seen = running - self._marked_at
            unseen = max(0.0, now - latest - seen)
            believed = min(unseen, _UNSEEN_SHARE * self._retention.shortest)
            age += seen + believed
            # `latest` never goes back, so a clock that keeps jumping is believed only once.
            db.execute("UPDATE clock SET age = ?, latest = ?", (age, max(now, latest)))
            db.executemany(
                "INSERT OR IGNORE INTO ages SELECT name, next_offset, ?, ? FROM streams WHERE name = ?",
                [(age, now, stream) for stream in self._retention.expiring],
            )
        self._marked_at = running
        return float(unseen - believed)

    def expired_before(self, stream: Stream) -> int:
        if (keep_s := self._retention.of(stream)) is None:
            return 0
        query = (
            "SELECT coalesce(max(position), 0) FROM ages WHERE stream = ?1"
            " AND age <= (SELECT age FROM clock) - ?2 AND time NOT BETWEEN ?3 - ?2 AND ?3"
        )
        return int(self._store.db.execute(query, (stream, keep_s, time.time())).fetchone()[0])
