"""Keeps long work off the event loop, which the processor and the probes share."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

# Up to this size a body takes a few milliseconds, less than handing it to a thread would.
_INLINE_BYTES = 128 * 1024
# Enough for an exporter's usual batch. Two threads that take turns at the interpreter cost a third more CPU.
_LOOP_STANDS_STILL_S = 0.08

_Result = TypeVar("_Result")


class SideThread:
    """There is one, so that only one large body at a time exists in its parsed form."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "gateway")
        self._in_use = asyncio.Lock()

    async def compute(self, size: int, work: Callable[[], _Result]) -> _Result:
        """Does the work for a body of that many bytes."""
        if size <= _INLINE_BYTES:
            return work()
        async with self._in_use:
            result = self._thread.submit(work)
            wait([result], _LOOP_STANDS_STILL_S)
            await asyncio.sleep(0)  # The loop has a turn between two bodies.
            return await asyncio.wrap_future(result)

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
