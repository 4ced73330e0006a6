"""What JSON would take in memory, told from its bytes, so that too much is refused before it is parsed."""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
import orjson

from driftline.events.parsing import has_long_integer
from driftline.gateway.refusal import RefusedError

MAX_TURN_WEIGHT = 21_000_000
MAX_LONE_WEIGHT = 34_000_000
# Of an array of turns, or of OTLP's JSON.
MAX_DOCUMENT_VALUES = 2_000_000

_BYTES_PER_VALUE = 72
LIGHT_BYTES = MAX_TURN_WEIGHT // (4 + _BYTES_PER_VALUE)
"""JSON of this size is never heavy, whatever it holds."""
# One such character makes Python keep all of its text at four bytes, or two, for each.
_WIDTHS = (
    (4, re.compile(rb"[\xf0-\xf4]|\\u[dD][89abAB]")),
    (2, re.compile(rb"[\x80-\xef]|\\u(?!00)")),
)
_BETWEEN_RECORDS = re.compile(rb"\}[ \t\r]*+\n\s*+(?=\{)")
_LIMITS = "20 MB of ASCII, 5 MB of any text, or 250,000 values"


def lone_large_turn(body: bytes) -> Any:
    """The body parsed, if it is one large turn in strict JSON. Raises RefusedError.

    That needs none of the scanner's copies, and each text can be weighed as it is, so it may be larger.
    """
    if not body.startswith(b"{") or b"\n" in body.rstrip() or not is_heavy(body) or has_long_integer(body):
        return None
    if (weight := _values(body) * _BYTES_PER_VALUE) <= MAX_TURN_WEIGHT:
        try:
            turn = orjson.loads(body)
        except orjson.JSONDecodeError:
            return None
        if weight + _text_bytes(turn) <= MAX_LONE_WEIGHT:
            return turn
    raise RefusedError(413, too_heavy("turn"))


def check_turns(body: bytes) -> None:
    """Raises RefusedError."""
    if len(body) <= LIGHT_BYTES:
        return
    if body.lstrip()[:1] == b"[":
        check_document(body)
    elif _has_only_short_lines(body):
        return
    if any(map(is_heavy, _records(body))):
        raise RefusedError(413, too_heavy("turn"))


def check_document(body: bytes) -> None:
    """Raises RefusedError."""
    if len(body) > MAX_DOCUMENT_VALUES and _values(body) > MAX_DOCUMENT_VALUES:
        raise RefusedError(413, f"the body has over {MAX_DOCUMENT_VALUES:,} values: send smaller batches")


def is_heavy(encoded: bytes) -> bool:
    if len(encoded) <= LIGHT_BYTES:
        return False
    weight = _values(encoded) * _BYTES_PER_VALUE
    if weight + 4 * len(encoded) <= MAX_TURN_WEIGHT:
        return False
    width = next((width for width, found in _WIDTHS if found.search(encoded)), 1)
    return weight + width * len(encoded) > MAX_TURN_WEIGHT


def too_heavy(what: str) -> str:
    return f"a {what} is larger than the gateway reads, which is {_LIMITS}: shorten it"


def _values(encoded: bytes) -> int:
    """Those inside a text count too, since text that is JSON is parsed in its turn."""
    return sum(map(encoded.count, (b",", b"[", b"{", b"\\u002", b"\\u005", b"\\u007")))


def _text_bytes(value: Any) -> int:
    size, pending = 0, [value]
    while pending:
        if isinstance(item := pending.pop(), str):
            size += sys.getsizeof(item)
        elif isinstance(item, dict | list):
            pending += [*item, *item.values()] if isinstance(item, dict) else item
    return size


def _has_only_short_lines(body: bytes) -> bool:
    """A record that could be heavy would cover one of these stretches whole."""
    stretch = LIGHT_BYTES // 2
    return all(
        _BETWEEN_RECORDS.search(body, at, at + stretch) for at in range(0, len(body) - stretch, stretch)
    )


def _records(body: bytes) -> Iterator[bytes]:
    if body.lstrip()[:1] == b"[":
        with suppress(ValueError, RecursionError):
            yield from map(bytes, msgspec.json.decode(body, type=list[msgspec.Raw]))
            return
    start = 0
    for found in _BETWEEN_RECORDS.finditer(body):
        yield body[start : found.end()]
        start = found.end()
    yield body[start:]
