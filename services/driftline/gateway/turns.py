"""The body of POST /v1/turns: one object, an array or JSON Lines, told apart by content."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from typing import Any

import orjson

from driftline.events.parsing import InvalidTurnError, load_json
from driftline.events.policy import Policy
from driftline.gateway.batch import PendingWrites
from driftline.gateway.refusal import RefusedError

MAX_ITEMS = 50_000
# Parsed, "[]," takes twenty times its size.
MAX_CONTAINERS = 2_000_000

_NOT_SPACE = re.compile(r"\S")

_Item = tuple[dict[str, int], Any, bytes | None]
"""Its place, its value or the error that reading it gave, and its bytes if it was a line."""


def take_turns(body: bytes, policy: Policy) -> tuple[PendingWrites, list[dict[str, Any]]]:
    """What to log, and each rejected turn's place and reason. Raises RefusedError."""
    batch, rejected = PendingWrites(policy), []
    for place, value, raw in _items(as_utf8(body)):
        try:
            if isinstance(value, InvalidTurnError):
                raise value
            batch.add(value)
        except InvalidTurnError as error:
            where = f"line {place['line']}" if "line" in place else f"index {place['index']}"
            rejected.append({**place, "reason": batch.reject(raw or as_bytes(value), error, where)})
    batch.counts["accepted"] = len(batch.entries)
    return batch, rejected


def as_utf8(body: bytes) -> bytes:
    """JSON as editors and shells save it. Raises RefusedError if parsing it would take too much memory."""
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        body = body.decode("utf-16", "replace").encode()
    if len(body) > MAX_CONTAINERS and body.count(b"{") + body.count(b"[") > MAX_CONTAINERS:
        raise RefusedError(
            413, f"the body has over {MAX_CONTAINERS:,} objects and arrays: send smaller batches"
        )
    return body.removeprefix(codecs.BOM_UTF8)


def as_bytes(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        return b""


def _items(body: bytes) -> Iterator[_Item]:
    if not body or body.isspace():
        raise RefusedError(400, "the body is empty: send a turn, an array of turns or JSON Lines")
    if _starts_as_lines(body):
        return _lines(body)
    try:
        document = load_json(body)
    except InvalidTurnError as error:
        # Either one broken document, or lines of which the first is broken.
        if any(line.startswith(b"{") and _is_turn(line) for line in _filled_lines(body).values()):
            return _lines(body)
        document = _run_together(body)
        if document is None:
            return iter([({"index": 0}, error, body)])
    values = document if isinstance(document, list) else [document]
    if len(values) > MAX_ITEMS:
        raise _too_many()
    return (({"index": index}, value, None) for index, value in enumerate(values))


def _run_together(body: bytes) -> list[Any] | None:
    """Objects with nothing between them, as jq prints them and as `curl -d @FILE` leaves JSON Lines."""
    text, decoder = body.decode("utf-8", "replace"), json.JSONDecoder(strict=False)
    values: list[Any] = []
    start = 0
    while len(values) <= MAX_ITEMS and (found := _NOT_SPACE.search(text, start)):
        if found[0] != "{":
            return None
        try:
            _, start = decoder.raw_decode(text, found.start())
            values.append(load_json(text[found.start() : start]))
        except (InvalidTurnError, RecursionError, ValueError):
            return None
    return values


def _starts_as_lines(body: bytes) -> bool:
    end = body.find(b"\n")
    return 0 < end < len(body) - 2 and body.startswith(b"{") and _is_turn(body[:end])


def _is_turn(line: bytes) -> bool:
    try:
        return "run_id" in load_json(line)
    except InvalidTurnError:
        return False


def _filled_lines(body: bytes) -> dict[int, bytes]:
    if body.count(b"\n") > 3 * MAX_ITEMS:
        raise _too_many()
    lines = {number: line for number, raw in enumerate(io.BytesIO(body), 1) if (line := raw.strip())}
    if len(lines) > MAX_ITEMS:
        raise _too_many()
    return lines


def _lines(body: bytes) -> Iterator[_Item]:
    for index, (number, line) in enumerate(_filled_lines(body).items()):
        try:
            value = load_json(line)
        except InvalidTurnError as error:
            value = error
        yield {"index": index, "line": number}, value, line


def _too_many() -> RefusedError:
    return RefusedError(413, f"the body has over {MAX_ITEMS:,} turns: send smaller batches")
