"""The fleet's comparisons, from the facts that the index keeps of each run."""

import asyncio
import time
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from driftline.audit.fleet.facts import RunFacts
from driftline.audit.fleet.results import Comparison
from driftline.errors import DriftlineError
from driftline.explorer.index import RunIndex
from driftline.explorer.tables import IndexUnavailableError
from driftline.gateway.refusal import RefusedError

_CACHED = 8
# While runs keep coming, a page that stays open takes at most this share of the server's time.
_BUSY_SHARE = 0.05
# A request waits this long for a comparison that is up to date, and then takes the last.
_PATIENCE_S = 0.5
_BUILT_IN_KEYS = ("model", "day", "hour")

_decode_facts = msgspec.msgpack.Decoder(RunFacts).decode


class FleetQuery(msgspec.Struct):
    by: str | None = None
    baseline: str | None = None
    days: Annotated[int, msgspec.Meta(ge=1, le=100_000)] | None = None
    system: str | None = None


@dataclass
class _Kept:
    rows: list[Comparison] | None = None
    writes: int = -1
    fresh_until: float = 0.0
    comparing: asyncio.Task[None] | None = None
    error: DriftlineError | None = None


class Fleet:
    def __init__(self, index: RunIndex) -> None:
        self._index = index
        self._kept: dict[tuple[str, str | None, int | None], _Kept] = {}
        self._one_at_a_time = asyncio.Lock()

    async def view(self, query: FleetQuery) -> dict[str, Any]:
        """One system's groups. Unless one is named: the first with a regression, or else the largest."""
        by = query.by or ("release" if "release" in self._index.tag_keys else "day")
        kept = await self._latest(by, query.baseline, query.days)
        if kept.error is not None:
            raise RefusedError(503 if isinstance(kept.error, IndexUnavailableError) else 400, str(kept.error))
        rows = kept.rows or []
        worse = sorted({row.system for row in rows if row.regressed})
        largest = max(rows, key=lambda row: (row.group is not None, row.runs), default=None)
        system = query.system or next(iter(worse), largest and largest.system)
        return {
            "by": by,
            "keys": list(dict.fromkeys([*sorted(self._index.tag_keys), *_BUILT_IN_KEYS, by])),
            "system": system,
            "worse": worse,
            "groups": [row for row in rows if row.system == system],
            "behind": kept.writes != self._index.writes,
        }

    async def _latest(self, by: str, baseline: str | None, days: int | None) -> _Kept:
        key = by, baseline, days
        kept = self._kept[key] = self._kept.pop(key, _Kept())
        if len(self._kept) > _CACHED:
            del self._kept[next(iter(self._kept))]
        if (
            kept.comparing is None
            and kept.writes != self._index.writes
            and time.monotonic() > kept.fresh_until
        ):
            kept.comparing = asyncio.create_task(self._compare(kept, *key))
        if (comparing := kept.comparing) is not None:
            await asyncio.wait([comparing], timeout=None if kept.rows is None else _PATIENCE_S)
            if comparing.done():
                comparing.result()
        return kept

    async def _compare(self, kept: _Kept, by: str, baseline: str | None, days: int | None) -> None:
        try:
            async with self._one_at_a_time:
                writes = self._index.writes
                facts = await self._index.facts(time.time() - days * 86_400 if days else None)
                kept.rows, took = await asyncio.to_thread(_compare, facts, by, baseline)
                kept.writes, kept.error = writes, None
                kept.fresh_until = time.monotonic() + took / _BUSY_SHARE
        except DriftlineError as error:
            kept.error = error
        finally:
            kept.comparing = None


def _compare(facts: list[bytes], by: str, baseline: str | None) -> tuple[list[Comparison], float]:
    """With the seconds that it took. The import is slow, and fails without the `fleet` extra."""
    from driftline.audit.fleet.compare import compare

    began = time.thread_time()
    return compare(map(_decode_facts, facts), by, baseline), time.thread_time() - began
