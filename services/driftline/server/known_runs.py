"""Says which run ids a log knows. It reads only when asked, so a gateway pays nothing until then."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable

from driftline.events.hashing import hash_bytes
from driftline.log.base import Log, Stream

# A run's first turns lie among these until a processor has published its summary.
_LATEST_TURNS = 5000


class KnownRuns:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._hashes: set[int] = set()
        self._read_to = defaultdict[tuple[Stream, int], int](int)
        self._reading = defaultdict[int, asyncio.Lock](asyncio.Lock)

    async def among(self, run_ids: Iterable[str]) -> set[str]:
        """Raises LogUnavailableError."""
        keys = {run_id: run_id.encode() for run_id in run_ids}
        unseen = (key for key in keys.values() if hash_bytes(key) not in self._hashes)
        await asyncio.gather(*map(self._read, set(map(self._log.partition_for, unseen))))
        return {run_id for run_id, key in keys.items() if hash_bytes(key) in self._hashes}

    async def _read(self, partition: int) -> None:
        async with self._reading[partition]:
            _, end = await self._log.bounds("turns", partition)
            await self._note_keys("turns", partition, end - _LATEST_TURNS)
            await self._note_keys("runs", partition, 0)

    async def _note_keys(self, stream: Stream, partition: int, start: int) -> None:
        async for records in self._log.read(stream, partition, max(start, self._read_to[stream, partition])):
            self._hashes.update(hash_bytes(record.key or b"") for record in records if record.value)
            self._read_to[stream, partition] = records[-1].offset + 1
