"""The fleet's comparisons, from the facts that the index keeps of each run."""

import asyncio
import time
from collections import OrderedDict
from typing import Annotated, Any, NamedTuple

import msgspec

from driftline.audit.fleet.facts import RunFacts
from driftline.audit.fleet.results import Comparison
from driftline.errors import DriftlineError
from driftline.explorer.index import RunIndex
from driftline.gateway.refusal import RefusedError

_CACHED = 8
# While runs keep coming, comparing takes at most this share of the server's time.
_BUSY_SHARE = 0.05
_BUILT_IN_KEYS = ("model", "day", "hour")

_decode_facts = msgspec.msgpack.Decoder(RunFacts).decode


class FleetQuery(msgspec.Struct):
    by: str | None = None
    baseline: str | None = None
    days: Annotated[int, msgspec.Meta(ge=1, le=100_000)] | None = None
    system: str | None = None


class _Kept(NamedTuple):
    rows: list[Comparison]
    writes: int
    fresh_until: float


class Fleet:
    def __init__(self, index: RunIndex) -> None:
        self._index = index
        self._kept: OrderedDict[object, _Kept] = OrderedDict()
        self._comparing = asyncio.Lock()

    async def view(self, query: FleetQuery) -> dict[str, Any]:
        """One system's groups. Unless one is named: the first with a regression, or else the largest."""
        by = query.by or ("release" if "release" in self._index.tag_keys else "day")
        rows = await self._compare(by, query.baseline, query.days)
        worse = sorted({row.system for row in rows if row.regressed})
        largest = max(rows, key=lambda row: (row.group is not None, row.runs), default=None)
        system = query.system or next(iter(worse), largest and largest.system)
        return {
            "by": by,
            "keys": list(dict.fromkeys([*sorted(self._index.tag_keys), *_BUILT_IN_KEYS, by])),
            "system": system,
            "worse": worse,
            "groups": [row for row in rows if row.system == system],
        }

    async def _compare(self, by: str, baseline: str | None, days: int | None) -> list[Comparison]:
        key, index = (by, baseline, days), self._index
        async with self._comparing:
            kept = self._kept.get(key)
            if kept is None or (kept.writes != index.writes and time.monotonic() > kept.fresh_until):
                began, writes = time.monotonic(), index.writes
                facts = await index.facts(time.time() - days * 86_400 if days else None)
                rows = await asyncio.to_thread(_compare, facts, by, baseline)
                kept = _Kept(rows, writes, began + (time.monotonic() - began) / _BUSY_SHARE)
                self._kept[key] = kept
                if len(self._kept) > _CACHED:
                    self._kept.popitem(last=False)
        return kept.rows


def _compare(facts: list[bytes], by: str, baseline: str | None) -> list[Comparison]:
    try:
        from driftline.audit.fleet.compare import compare

        return compare(map(_decode_facts, facts), by, baseline)
    except DriftlineError as error:
        raise RefusedError(400, str(error)) from None
