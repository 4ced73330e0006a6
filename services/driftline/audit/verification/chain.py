"""Checks a published chain against the logged turns, in whatever order another release folded them."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Mapping

import msgspec

from driftline.audit.replay import run_key
from driftline.events.parsing import InvalidTurnError, parse_turn
from driftline.log.base import CONTROL, Log
from driftline.observer.fold import chained_body, next_link


class _Link(msgspec.Struct, gc=False):
    turn: int
    chain: str


async def first_broken_links(
    log: Log, partition: int, started: Mapping[str, float], ends: Mapping[str, str], key: bytes | None
) -> dict[str, int | None]:
    """By run, the first published turn that the log does not hold. `ends` has its summary's chain.

    A run whose chain holds is left out, and one whose summary alone is wrong has None.
    """
    keys: dict[bytes | None, str] = {run_key(run_id): run_id for run_id in started}
    links, bodies = defaultdict[str, list[_Link]](list), defaultdict[str, list[bytes]](list)
    async for records in log.read("signals", partition, key=key):
        for record in records:
            if (run_id := keys.get(record.key)) is not None and record.time >= started[run_id]:
                # One that cannot be read breaks the link after it.
                with contextlib.suppress(msgspec.DecodeError, UnicodeError):
                    links[run_id].append(msgspec.json.decode(record.value or b"", type=_Link))
    async for records in log.read("turns", partition, key=key):
        for record in records:
            if (run_id := keys.get(record.key)) is not None and record.mark != CONTROL:
                with contextlib.suppress(InvalidTurnError):
                    bodies[run_id].append(chained_body(parse_turn(record.value or b"")))
    broken: dict[str, int | None] = {}
    for run_id in started:
        proven, turn = _follow(links[run_id], bodies[run_id])
        if turn is not None or ends.get(run_id, "") not in proven:
            broken[run_id] = turn
    return broken


def _follow(links: Iterable[_Link], bodies: list[bytes]) -> tuple[set[str], int | None]:
    """The chains that the bodies give, and the turn at which they stop giving them."""
    proven, latest, at = {""}, "", 0
    path: list[_Link] = []
    for link in links:
        # After a crash a worker goes back to its checkpoint, and a reused id starts from nothing.
        while path and path[-1].turn >= link.turn:
            path.pop()
        starts = {latest, path[-1].chain if path else ""}
        if link.chain not in proven:
            # Turns are folded nearly in the log's order, so the search seldom goes far.
            places = ((at + step) % len(bodies) for step in range(len(bodies)))
            at = next((i for i in places if any(next_link(s, bodies[i]) == link.chain for s in starts)), -1)
            if at < 0:
                return proven, link.turn
        proven.add(latest := link.chain)
        path.append(link)
    return proven, None
