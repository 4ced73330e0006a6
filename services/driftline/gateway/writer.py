"""Writes what concurrent requests bring in one append, so that many small ones cost one round trip."""

import asyncio
from collections.abc import Sequence

from driftline.log.base import Entry, Log, Stream


class GroupWriter:
    """One append is in flight, and whatever comes meanwhile goes in the next. Capacity bounds how much."""

    def __init__(self, log: Log, stream: Stream) -> None:
        self._log = log
        self._stream: Stream = stream
        self._next: list[tuple[Sequence[Entry], asyncio.Future[None]]] = []
        self._flushing: asyncio.Task[None] | None = None

    async def append(self, entries: Sequence[Entry]) -> None:
        """Returns once they are durable. Raises LogUnavailableError."""
        if not entries:
            return
        durable = asyncio.get_running_loop().create_future()
        self._next.append((entries, durable))
        if self._flushing is None or self._flushing.done():
            self._flushing = asyncio.create_task(self._flush())
        await durable

    async def close(self) -> None:
        if self._flushing is not None:
            self._flushing.cancel()
            await asyncio.wait([self._flushing])

    async def _flush(self) -> None:
        while self._next:
            group, self._next = self._next, []
            failure = None
            try:
                await self._log.append(self._stream, [entry for entries, _ in group for entry in entries])
            except Exception as error:
                # Those behind are told now, while their senders' deadlines still leave time to retry.
                failure, group, self._next = error, group + self._next, []
            for _, durable in group:
                if durable.cancelled():
                    continue
                if failure is None:
                    durable.set_result(None)
                else:
                    durable.set_exception(failure)
