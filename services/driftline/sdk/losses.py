"""The turns that a client gave up, by run, until the server can be told."""

from collections import Counter
from typing import Any

import msgspec
import orjson

from driftline.events.turn import DEFAULT_SYSTEM
from driftline.sdk.events import lost_turns

_MAX_RUNS = 100_000


class _Head(msgspec.Struct, gc=False):
    run_id: str | int
    system: str | None = None
    end_of_run: Any = None
    call_started: Any = None


_read_head = msgspec.json.Decoder(_Head).decode


class Losses:
    def __init__(self) -> None:
        self._counts = Counter[tuple[str, str]]()

    def __bool__(self) -> bool:
        return bool(self._counts)

    def add(self, event: bytes) -> None:
        try:
            head = _read_head(event)
        except (ValueError, RecursionError):
            return
        run = str(head.run_id), head.system or DEFAULT_SYSTEM
        if not (head.end_of_run or head.call_started) and (
            len(self._counts) < _MAX_RUNS or run in self._counts
        ):
            self._counts[run] += 1

    def take(self, most: int) -> list[bytes]:
        """As notices, which make each run blind."""
        taken = [self._counts.popitem() for _ in range(min(most, len(self._counts)))]
        return [orjson.dumps(lost_turns(*run, count)) for run, count in taken]
