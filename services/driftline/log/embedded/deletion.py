"""Deleting a run from the embedded log. Anyone who can write the file may ask, and its writer does it."""

import json
import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec

from driftline.log.base import Stream
from driftline.log.embedded.bundles import BUNDLED
from driftline.log.embedded.store import Store
from driftline.log.retention import Retention

logger = logging.getLogger(__name__)

# A bundled record has a mark in place of its value.
_HAS_VALUE = "(coalesce(value, mark) IS NOT NULL)"


class _Letter(msgspec.Struct):
    key: str | None = None
    value: str = ""


def ask(store: Store, runs: Sequence[bytes]) -> list[int]:
    """Returns a ticket for each."""
    with store.transaction() as db:
        insert = "INSERT INTO deletions VALUES (?, ?, NULL)"
        return [db.execute(insert, (run, time.time())).lastrowid or 0 for run in runs]


def outcome(store: Store, ticket: int) -> int | None:
    """How many records went, or None while the request waits."""
    (records,) = store.db.execute("SELECT records FROM deletions WHERE rowid = ?", (ticket,)).fetchone()
    return None if records is None else int(records)


def carry_out(store: Store) -> Iterator[bytes]:
    """Yields each run once it is gone."""
    for ticket, run in store.db.execute("SELECT rowid, run FROM deletions WHERE records IS NULL").fetchall():
        letters, removed = list(_dead_letters_of(store, run)), Counter[Stream]()
        with store.transaction() as db:
            # An earlier note that it has gone does not count as a record of it.
            notes = f"DELETE FROM records WHERE stream IN ('runs', 'acts') AND key = ? AND NOT {_HAS_VALUE}"
            db.execute(notes, (run,))
            # The streams that are kept for ever are not keyed by run.
            for stream in Retention().expiring:
                for key in letters if stream == "dead-letters" else [run]:
                    removed[stream] += store.remove_key(stream, key)
            expired = _keys_of_expired_lives(store, run)
            removed["runs"] += sum(store.remove_key("runs", key) for key in expired)
            store.announce_gone("runs", expired)
            store.forget([run])
            store.announce_gone("acts", [run] if removed["acts"] else [])
            # Any stale bundle may hold an earlier state or summary of the run.
            for stream in BUNDLED:
                for bundle in store.bundles.stale(stream, 1.0):
                    store.bundles.renew(stream, [bundle])
            db.execute("UPDATE deletions SET records = ? WHERE rowid = ?", (removed.total(), ticket))
        if removed.total():
            logger.info("deleted run %r on request: %s", run.decode(), describe(removed))
        yield run


def _keys_of_expired_lives(store: Store, run: bytes) -> list[bytes]:
    """An expired run's summary is also kept under its id, a NUL and its first offset."""
    query = f"SELECT key FROM records WHERE stream = 'runs' AND key > ? AND key < ? AND {_HAS_VALUE}"
    found = store.db.execute(query, (run + b"\0", run + b"\1"))
    return [key for (key,) in found if key[len(run) + 1 :].isdigit()]


def _dead_letters_of(store: Store, run: bytes) -> Iterator[bytes]:
    """Their keys. One that the gateway refused has no key of a run, so its text must name it."""
    run_id, start, more = run.decode(), 0, True
    spellings = [json.dumps(run_id, ensure_ascii=escaped) for escaped in (False, True)]
    names = [f'"run_id":{space}{name}' for space in ("", " ") for name in spellings]
    while more:
        batches, more = store.select("dead-letters", start, store.bounds("dead-letters")[1], None)
        for record in (record for batch in batches for record in batch):
            start, letter = record.offset + 1, msgspec.json.decode(record.value or b"{}", type=_Letter)
            if record.key and (letter.key == run_id or any(name in letter.value for name in names)):
                yield record.key


def describe(removed: Counter[Stream]) -> str:
    return ", ".join(f"{count:,} of {stream}" for stream, count in removed.items() if count)
