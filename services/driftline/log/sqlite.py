"""The embedded log: one SQLite file, one partition, one writing process."""

import asyncio
import contextlib
import os
import sqlite3
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from driftline.log.base import NO_END, Batches, Entry, LogUnavailableError, Stream
from driftline.log.embedded.folder import LOG_FILE, claim_folder, connect_existing
from driftline.log.embedded.store import FORMAT_VERSION, PACKED, Store
from driftline.log.embedded.upkeep import Steps, Upkeep
from driftline.log.retention import Retention
from driftline.log.topics import declared_topics

# How often a reader looks for records that another process wrote.
_POLL_S = 0.5

_T = TypeVar("_T")


class SqliteLog:
    partitions = 1

    def __init__(
        self, directory: Path, *, read_only: bool = False, retention: Retention | None = None
    ) -> None:
        """A writer creates the log if there is none. Readers may run beside it."""
        self.name = str(directory)
        self.refusal: str | None = None
        """While it is set, `append` and `ping` fail with it. The processor's own writes go on."""
        self._path = directory.absolute() / LOG_FILE
        self._upkeep: Upkeep | None = None
        self._bounds: dict[Stream, tuple[int, int]] | None = None
        """A writer knows them without asking, since nobody else writes."""
        self._grew = defaultdict[Stream | None, asyncio.Event](asyncio.Event)
        self._write_error: str | None = None
        try:
            with contextlib.ExitStack() as opened:
                if not read_only:
                    opened.callback(claim_folder(directory).close)
                self._store = store = Store(connect_existing(directory, writable=not read_only))
                opened.callback(store.db.close)
                self._file = self._path.stat()
                if not int(read_only) <= store.version <= FORMAT_VERSION:
                    raise LogUnavailableError(
                        f"the log in {directory} has format {store.version}, "
                        f"and this release reads formats 1 to {FORMAT_VERSION}"
                    )
                if not read_only:
                    store.prepare_to_write()
                    self._upkeep = Upkeep(store, self._path.parent, retention or Retention())
                    self._upkeep.shrink_format_1()
                    self._bounds = store.all_bounds()
                    opened.callback(self._upkeep.finish)
                self._opened = opened.pop_all()
        except (OSError, sqlite3.Error) as error:
            raise LogUnavailableError(f"cannot open the log in {directory}: {error}") from None
        self._thread = ThreadPoolExecutor(1, "driftline-sqlite")

    def partition_for(self, key: bytes) -> int:
        return 0

    async def append(self, stream: Stream, entries: Sequence[Entry], partition: int | None = None) -> None:
        if self.refusal is not None:
            raise LogUnavailableError(self.refusal)
        await self.append_together({stream: entries})

    async def append_together(self, writes: Mapping[Stream, Sequence[Entry]]) -> None:
        """Writes to several streams, all or nothing."""
        try:
            await self._call(self._write, writes)
        except LogUnavailableError as error:
            self._write_error = str(error)
            raise
        self._write_error = None
        self._wake_followers(stream for stream, entries in writes.items() if entries)

    def _write(self, writes: Mapping[Stream, Sequence[Entry]]) -> None:
        self._require_file()
        self._store.write(writes)
        self._bounds = self._store.all_bounds()

    def _step(self, steps: Steps) -> list[bytes] | None:
        try:
            return next(steps, None)
        finally:
            self._bounds = self._store.all_bounds()

    def _require_file(self) -> None:
        """SQLite writes on into a file that has been removed, and all of it is lost at exit."""
        with contextlib.suppress(OSError):
            if os.path.samestat(self._path.stat(), self._file):
                return
        raise LogUnavailableError(f"{self._path} was removed or replaced: put it back, or restart")

    def _wake_followers(self, streams: Iterable[Stream]) -> None:
        for stream in (None, *streams):
            if (grew := self._grew.pop(stream, None)) is not None:
                grew.set()

    async def bounds(self, stream: Stream, partition: int) -> tuple[int, int]:
        if self._bounds is not None:
            return self._bounds.get(stream, (0, 0))
        return await self._call(self._store.bounds, stream)

    async def offset_at(self, stream: Stream, partition: int, time: float) -> int:
        return await self._call(self._store.offset_at, stream, time)

    async def read(
        self, stream: Stream, partition: int, start: int = 0, end: int | None = None, key: bytes | None = None
    ) -> Batches:
        async for records in self._read(stream, start, end, key):
            # Only a follower needs to hear that a key has gone.
            if records := records if stream in PACKED else [r for r in records if r.value is not None]:
                yield records

    async def _read(self, stream: Stream, start: int, end: int | None, key: bytes | None) -> Batches:
        if end is None:
            # Compaction moves a record past the end while it is being read, so the read must follow it there.
            compacted = declared_topics().topics[stream].compacted
            end = NO_END if compacted else (await self.bounds(stream, 0))[1]
        more = True
        while more and start < end:
            batches, more = await self._call(self._store.select, stream, start, end, key)
            for records in batches:
                start = records[-1].offset + 1
                yield records

    async def follow(self, stream: Stream) -> Batches:
        start = 0
        while True:
            async with self.then_wait(stream):
                async for records in self._read(stream, start, None, None):
                    start = records[-1].offset + 1
                    yield records
                yield []

    @contextlib.asynccontextmanager
    async def then_wait(self, stream: Stream | None = None) -> AsyncIterator[None]:
        """After the block, waits a moment for a write, unless one has come since the block began.

        With a stream, only a write to that one counts.
        """
        grew = self._grew[stream]
        yield
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_POLL_S):
                await grew.wait()

    async def tidy(self, unread_from: int, *, idle: bool) -> AsyncIterator[str]:
        """Does the upkeep that is due, and yields the id of each run that it has removed."""
        assert self._upkeep is not None, "only a writer tidies"
        self._require_file()
        steps = self._upkeep.steps(unread_from, idle)
        while (runs := await self._call(self._step, steps)) is not None:
            for run in runs:
                yield run.decode()
            if runs:
                self._wake_followers(("runs", "acts"))

    async def silent_retention_s(self) -> None:
        return None

    async def ping(self) -> None:
        self._require_file()
        if self._write_error is not None or self.refusal is not None:
            # A server that is not ready gets no traffic, so something must find out that the disk has room.
            await self.append("state", [Entry(b"probe", b"")])

    async def close(self) -> None:
        await self._call(self._opened.close)
        self._thread.shutdown()

    async def _call(self, work: Callable[..., _T], *arguments: Any) -> _T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)
        except (OSError, sqlite3.Error) as error:
            raise LogUnavailableError(f"the log in {self.name} failed: {error}") from None
