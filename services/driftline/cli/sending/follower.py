"""Watches files and folders, and sends each turn that appears in them once."""

import os
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import watchfiles

from driftline.cli.output.terminal import count, warn
from driftline.cli.sending.ledger import Ledger, mark
from driftline.cli.sending.sender import Sender
from driftline.cli.sending.tail import Tail, content_of
from driftline.errors import DriftlineError
from driftline.formats.folders import MAX_MERGED, by_name, families, in_time_order, log_at, may_be_log, walk
from driftline.formats.found import Found
from driftline.formats.options import ReadOptions

SETTLED_AFTER_S = 3600.0
"""A file that has not changed for so long is read to its end, as an audit reads it."""

# Each holds a file open. One that was closed to make room is read again from its start.
_MAX_TAILS = MAX_MERGED + 28
# For what the system did not report, as on a network's drive.
_RESCAN_S = 60.0
_TICK_MS = 500
_COMMIT_EVERY = 2000
_LONG_BACKFILL_BYTES = 20_000_000


class _Stamp(NamedTuple):
    size: int
    modified_ns: int
    inode: int


class Follower:
    def __init__(self, paths: Sequence[str], options: ReadOptions, sender: Sender, ledger: Ledger) -> None:
        """What the paths hold now is backfill. Raises DriftlineError if one is missing."""
        self._options = options
        self._sender = sender
        self._ledger = ledger
        self._always_backfill = sender.backfill
        try:
            roots = [Path(path).resolve(strict=True) for path in paths]
        except OSError as error:
            raise DriftlineError(f"{error.filename}: {error.strerror}") from None
        self._folders = [root for root in roots if root.is_dir()]
        self._files = {root for root in roots if root.is_file()}
        if odd := set(roots) - self._files - set(self._folders):
            raise DriftlineError(f"{odd.pop()}: --follow takes files and folders")
        self._tails: dict[Path, Tail] = {}
        self._stamps = _stamps(self._everything())
        self._unsettled: set[Path] = set()

    def run(self, stop: threading.Event | None = None) -> None:
        # A file's folder is watched for that file alone, so beside folders it is simply looked at.
        watched = self._folders or {file.parent for file in self._files}
        polled = self._files if self._folders else set()
        changes = watchfiles.watch(
            *watched,
            watch_filter=None,
            debounce=200,
            stop_event=stop,
            rust_timeout=_TICK_MS,
            yield_on_timeout=True,
            recursive=bool(self._folders),
            ignore_permission_denied=True,
        )
        rescan_at = None
        for events in changes:
            # Only now has watching begun, so nothing falls between the two.
            if rescan_at is None:
                self.catch_up()
            if rescan_at is None or time.monotonic() >= rescan_at:
                self.rescan()
                rescan_at = time.monotonic() + _RESCAN_S
            self._send(self._logs_among({Path(path) for _, path in events}) | self._changed(polled))

    def catch_up(self) -> None:
        """Sends what was there at the start."""
        pending = {path for path, stamp in self._stamps.items() if mark(path, stamp) not in self._ledger}
        if (size := sum(self._stamps[path].size for path in pending)) > _LONG_BACKFILL_BYTES:
            warn(f"reading the {size / 1e6:,.0f} MB that {count(len(pending), 'file')} hold already")
        self._sender.backfill = True
        self._send(pending, at_start=True)
        self._sender.backfill = self._always_backfill
        sent = f"; sent {self._sender.tally()} as backfill" if self._sender.sent else ""
        warn(f"following {count(len(self._stamps), 'file')}{sent}")

    def rescan(self) -> None:
        known = self._everything()
        self._stamps = {path: stamp for path, stamp in self._stamps.items() if path in known}
        self._unsettled &= known
        for path in self._tails.keys() - known:
            self._tails.pop(path).close()
        settled = {path for path in self._unsettled if _is_settled(self._stamps.get(path))}
        self._send(self._changed(known) | settled)

    def close(self) -> None:
        for tail in self._tails.values():
            tail.close()

    def _everything(self) -> set[Path]:
        return self._files.union(*map(_walk, self._folders))

    def _changed(self, paths: Iterable[Path]) -> set[Path]:
        return {path for path, stamp in _stamps(paths).items() if self._stamps.get(path) != stamp}

    def _logs_among(self, paths: set[Path]) -> set[Path]:
        logs = paths & self._files
        for path in paths:
            if (folder := self._root_of(path)) != path and (log := log_at(path, folder)):
                # A new folder may have been filled before it was watched.
                logs |= self._changed(_walk(path)) if os.path.isdir(path) else {log}  # noqa: PTH112
        return logs

    def _root_of(self, path: Path) -> Path:
        return next((folder for folder in self._folders if path.is_relative_to(folder)), path)

    def _send(self, paths: set[Path], *, at_start: bool = False) -> None:
        if not paths:
            return
        for family in families(map(str, sorted(paths, key=by_name))):
            root = self._root_of(Path(family[0]))
            for found in in_time_order([self._read(Path(path), at_start) for path in family]):
                self._offer(found, root)
        self._commit()

    def _read(self, path: Path, at_start: bool) -> Iterator[Found]:
        stamp = _stamps([path]).get(path)
        if at_start:
            stamp = self._stamps[path]
        elif stamp is not None:
            self._stamps[path] = stamp
        settled = _is_settled(stamp) and stamp == _stamps([path]).get(path)
        try:
            if path in self._tails or (
                stamp and (path in self._files or (_is_readable(path) and may_be_log(path)))
            ):
                yield from self._tail(path).read(
                    up_to=stamp.size if at_start and stamp else None, settled=settled
                )
        except FileNotFoundError:
            return
        except (OSError, DriftlineError) as error:
            # An archive that is being written looks broken.
            if settled or isinstance(error, OSError) or path in self._files:
                warn(f"{error}; it is tried again when it changes")
            self._unsettled.discard(path)
            return
        if settled:
            self._ledger.add(mark(path, stamp))
            self._unsettled.discard(path)
        elif path in self._tails and self._tails[path].is_log:
            self._unsettled.add(path)
        if settled and (tail := self._tails.pop(path, None)):
            tail.close()

    def _tail(self, path: Path) -> Tail:
        tail = self._tails.pop(path, None) or Tail(path, self._options, named=path in self._files)
        self._tails[path] = tail
        if len(self._tails) > _MAX_TAILS:
            self._tails.pop(next(iter(self._tails))).close()
        return tail

    def _offer(self, found: Found, root: Path) -> None:
        turn = found.arrival.turn
        key = mark(root, turn.run_id, turn.event_id or content_of(found.arrival))
        # A copy of a rotated file shows as open a call that has since ended.
        ended = (
            turn.call_started
            and mark(root, turn.run_id, str(turn.event_id).removesuffix(":start")) in self._ledger
        )
        if key not in self._ledger and not ended:
            self._sender.add(found.arrival, found.place)
            self._ledger.add(key)
            if self._ledger.uncommitted >= _COMMIT_EVERY:
                self._commit()

    def _commit(self) -> None:
        """A turn counts as sent only when the server has confirmed it."""
        self._sender.flush()
        self._ledger.commit()


def _walk(folder: Path) -> list[Path]:
    return walk(folder, on_error=lambda _: None)


def _stamps(paths: Iterable[Path]) -> dict[Path, _Stamp]:
    stamps = {}
    for path in paths:
        with suppress(OSError):
            found = path.stat()
            stamps[path] = _Stamp(found.st_size, found.st_mtime_ns, found.st_ino)
    return stamps


def _is_readable(path: Path) -> bool:
    """Opening a pipe would block."""
    return path.is_file() or path.is_dir()


def _is_settled(stamp: _Stamp | None) -> bool:
    return stamp is not None and time.time() - stamp.modified_ns / 1e9 >= SETTLED_AFTER_S
