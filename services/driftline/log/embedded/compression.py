"""What the embedded log compresses with: MessagePack in zstd, with a checksum."""

import sqlite3
import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

import msgspec

from driftline.log.base import Entry, Record

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

QUICK, LASTING = -1, 1
"""Levels of compression: for what will soon be packed again, and for what stays."""

# Enough for records to share most of their text, and little enough to open for the sake of one.
_CHUNK_BYTES = 128_000

_T = TypeVar("_T")
_Item = TypeVar("_Item", Entry, Record)


def compress(content: object, level: int = LASTING) -> bytes:
    options = {zstd.CompressionParameter.checksum_flag: 1, zstd.CompressionParameter.compression_level: level}
    return zstd.compress(msgspec.msgpack.encode(content), options=dict[int, int](options.items()))


def decompress(data: bytes, decoder: msgspec.msgpack.Decoder[_T], what: str) -> _T:
    try:
        return decoder.decode(zstd.decompress(data))
    except (zstd.ZstdError, msgspec.DecodeError) as error:
        raise sqlite3.DatabaseError(f"{what} is damaged ({error})") from None


def size_of(records: Iterable[Entry | Record]) -> int:
    """About what they take as rows, with their indexes."""
    return sum([len(record.value or b"") + 100 for record in records])


def chunks(records: Iterable[_Item]) -> Iterator[list[_Item]]:
    """In order, as many at a time as are compressed together."""
    chunk, room = list[_Item](), _CHUNK_BYTES
    for record in records:
        chunk.append(record)
        room -= len(record.value or b"") + 100
        if room <= 0:
            yield chunk
            chunk, room = [], _CHUNK_BYTES
    if chunk:
        yield chunk
