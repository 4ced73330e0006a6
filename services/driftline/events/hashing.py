"""The short hash by which a run remembers text without keeping it."""

from collections.abc import Iterable
from typing import Annotated

import msgspec
from xxhash import xxh3_64_intdigest

# 53 bits survive every JSON parser.
_MASK = (1 << 53) - 1

Hash = Annotated[int, msgspec.Meta(ge=0, le=_MASK)]


def hash_bytes(data: bytes) -> int:
    return xxh3_64_intdigest(data) & _MASK


def hash_each(words: Iterable[bytes]) -> tuple[int, ...]:
    return tuple([xxh3_64_intdigest(word) & _MASK for word in words])


def hash_text(text: str) -> int:
    return xxh3_64_intdigest(text.encode("utf-8", "surrogatepass")) & _MASK
