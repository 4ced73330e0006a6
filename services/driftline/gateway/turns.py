"""The body of POST /v1/turns: one object, an array or JSON Lines, told apart by content."""

import itertools
from typing import Any

import orjson

from driftline.events.parsing import InvalidTurnError, load_json
from driftline.events.policy import Policy
from driftline.formats.problems import DamageError, Problem
from driftline.formats.scanner import Scanner
from driftline.formats.source import to_utf8
from driftline.gateway.batch import PendingWrites
from driftline.gateway.refusal import RefusedError

MAX_ITEMS = 50_000
# Parsed, "[]," takes twenty times its size.
MAX_CONTAINERS = 2_000_000


def take_turns(body: bytes, policy: Policy) -> tuple[PendingWrites, dict[str, Any]]:
    """What to log, and the reply. Raises RefusedError."""
    body = as_utf8(body)
    if not body or body.isspace():
        raise RefusedError(400, "the body is empty: send a turn, an array of turns or JSON Lines")
    batch, places = PendingWrites(policy), itertools.count()
    reply: dict[str, Any] = {"accepted": 0, "rejected": []}
    several_lines = b"\n" in body.strip()

    def take(value: Any, line: int, raw: bytes | None = None) -> None:
        if (index := next(places)) >= MAX_ITEMS:
            raise RefusedError(413, f"the body has over {MAX_ITEMS:,} turns: send smaller batches")
        try:
            batch.add(value if raw is None else load_json(raw))
        except InvalidTurnError as error:
            place = {"index": index} | ({"line": line} if several_lines and not scanner.item else {})
            where = f"line {line}" if "line" in place else f"index {index}"
            reply["rejected"].append({**place, "reason": batch.reject(raw or as_bytes(value), error, where)})

    def on_problem(problem: Problem) -> None:
        if problem.skipped:
            take(None, problem.line, body[scanner.skipped].strip())
        else:
            reply.setdefault("warnings", []).append(f"line {problem.line}: {problem.reason}")

    scanner = Scanner([body], "", on_problem, split=False)
    for record in scanner:
        for value in record if isinstance(record, list) and not scanner.item else [record]:
            take(value, scanner.line)
    reply["accepted"] = batch.counts["accepted"] = len(batch.entries)
    return batch, reply


def as_utf8(body: bytes) -> bytes:
    """JSON as editors and shells save it. Raises RefusedError if parsing it would take too much memory."""
    try:
        body = b"".join(to_utf8([body], body))
    except DamageError as error:
        raise RefusedError(400, str(error)) from None
    if len(body) > MAX_CONTAINERS and body.count(b"{") + body.count(b"[") > MAX_CONTAINERS:
        raise RefusedError(
            413, f"the body has over {MAX_CONTAINERS:,} objects and arrays: send smaller batches"
        )
    return body


def as_bytes(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        return b""
