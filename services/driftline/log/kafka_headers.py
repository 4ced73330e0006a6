"""Lets aiokafka read past a record whose header name is not UTF-8.

A broker accepts such a record, and aiokafka then raises on every fetch of it, which would stop its partition
for good. Its fetcher has no hook for this, so `tolerate_odd_headers` replaces the class that it parses with.
"""

from collections.abc import Iterator
from typing import Any

from aiokafka.consumer import fetcher
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords

# A batch starts with an offset of 8 bytes and then the length of its remainder in 4.
_LENGTH = slice(8, 12)


class _LenientBytes(bytearray):
    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return _LenientBytes(item) if isinstance(index, slice) else item

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _Batch:
    def __init__(self, parsed: Any, raw: memoryview) -> None:
        self._parsed = parsed
        self._raw = raw

    def __getattr__(self, name: str) -> Any:
        return getattr(self._parsed, name)

    def __iter__(self) -> Iterator[Any]:
        try:
            return iter(list(self._parsed))
        except UnicodeDecodeError:
            slow = _DefaultRecordBatchPy(self._raw)
            slow._maybe_uncompress()
            slow._buffer = _LenientBytes(slow._buffer)
            return iter(list(slow))


class _Records:
    def __init__(self, data: bytes) -> None:
        self._parsed = MemoryRecords(data)
        self._rest = memoryview(data)
        self.has_next = self._parsed.has_next
        self.size_in_bytes = self._parsed.size_in_bytes

    def next_batch(self) -> Any:
        batch = self._parsed.next_batch()
        size = _LENGTH.stop + int.from_bytes(self._rest[_LENGTH])
        raw, self._rest = self._rest[:size], self._rest[size:]
        return batch if batch is None or batch.is_control_batch else _Batch(batch, raw)


def tolerate_odd_headers() -> None:
    fetcher.MemoryRecords = _Records
