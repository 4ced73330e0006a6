"""Counts a protobuf message's fields unparsed, which the library cannot: each takes far more once built."""

from typing import Any

from google.protobuf.message import DecodeError

_VARINT, _LENGTH_PREFIXED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def count_fields(descriptor: Any, encoded: bytes, most: int) -> int:
    """Nested ones included, stopping at `most`. Raises DecodeError."""
    inside, at = [(descriptor.fields_by_number, len(encoded))], 0
    for count in range(most):
        if at >= len(encoded):
            return count
        while at >= inside[-1][1]:
            inside.pop()
        tag, at = _varint(encoded, at)
        kind = tag & 7
        if kind == _LENGTH_PREFIXED:
            size, at = _varint(encoded, at)
            field = inside[-1][0].get(tag >> 3) if tag < 2**31 else None
            if field is None or field.message_type is None:
                at += size
            else:
                inside.append((field.message_type.fields_by_number, at + size))
        elif kind == _VARINT:
            at = _varint(encoded, at)[1]
        else:
            at += _FIXED_BYTES.get(kind, 0)
    return most


def _varint(encoded: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    if at < len(encoded) and encoded[at] < 0x80:
        return encoded[at], at + 1
    value = 0
    for count, byte in enumerate(encoded[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, at + count + 1
    raise DecodeError("a number is cut off")
