"""The body of POST /v1/turns: one object, an array or JSON Lines, told apart by content."""

import itertools
import json
from typing import Any

import msgspec

from driftline.events.parsing import InvalidTurnError, load_json
from driftline.events.policy import Policy
from driftline.formats.problems import DamageError, Problem
from driftline.formats.scanner import Scanner
from driftline.formats.source import to_utf8
from driftline.gateway.batch import PendingWrites
from driftline.gateway.refusal import RefusedError
from driftline.gateway.weight import check_turns, lone_large_turn

MAX_ITEMS = 50_000

_PIECE_BYTES = 1024 * 1024


def take_turns(body: bytes, policy: Policy) -> tuple[PendingWrites, dict[str, Any]]:
    """What to log, and the reply. Raises RefusedError."""
    body = as_utf8(body)
    if not body or body.isspace():
        raise RefusedError(400, "the body is empty: send a turn, an array of turns or JSON Lines")
    if (lone := lone_large_turn(body)) is None:
        check_turns(body)
    batch, places = PendingWrites(policy), itertools.count()
    reply: dict[str, Any] = {"accepted": 0, "rejected": []}
    ignored: dict[str, list[str]] = {}
    several_lines = b"\n" in body.strip()

    def place_of(index: int, line: int | None) -> tuple[dict[str, int], str]:
        """Of the scanner's latest record: for the reply, and in words."""
        if several_lines and not scanner.item:
            line = line or scanner.line
            return {"index": index, "line": line}, f"line {line}"
        return {"index": index}, f"index {index}"

    def take(value: Any, line: int | None = None, raw: bytes | None = None) -> None:
        if (index := next(places)) >= MAX_ITEMS:
            raise RefusedError(413, f"the body has over {MAX_ITEMS:,} turns: send smaller batches")
        try:
            for warning in batch.add(value := value if raw is None else load_json(raw)):
                ignored.setdefault(warning, []).append(place_of(index, line)[1])
            reply["accepted"] += 1
        except InvalidTurnError as error:
            batch.add_loss(value)
            place, where = place_of(index, line)
            reply["rejected"].append({**place, "reason": batch.reject(raw or as_bytes(value), error, where)})

    def on_problem(problem: Problem) -> None:
        if problem.skipped:
            take(None, problem.line, body[scanner.skipped].strip())
        else:
            reply.setdefault("warnings", []).append(f"line {problem.line}: {problem.reason}")

    scanner = Scanner([body], "", on_problem, split=False)
    for record in scanner if lone is None else [lone]:
        for value in record if isinstance(record, list) and not scanner.item else [record]:
            take(value)
    for warning, (first, *others) in ignored.items():
        more = f" and {len(others):,} more" if others else ""
        reply.setdefault("warnings", []).append(f"{first}{more}: {warning}")
    batch.counts["accepted"] = reply["accepted"]
    return batch, reply


def as_utf8(body: bytes) -> bytes:
    """JSON as editors and shells save it. Raises RefusedError."""
    if json.detect_encoding(body) == "utf-8":
        return body
    pieces = (body[start : start + _PIECE_BYTES] for start in range(0, len(body), _PIECE_BYTES))
    try:
        return b"".join(to_utf8(pieces, body))
    except DamageError as error:
        raise RefusedError(400, str(error)) from None


def as_bytes(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except (ValueError, RecursionError):
        return b""
