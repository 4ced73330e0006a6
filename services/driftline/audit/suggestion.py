"""For a loop that a person has called false, finds the policy lines that would have kept it quiet."""

import asyncio
import contextlib
import glob
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import yaml

from driftline.audit.diff import Change, PolicyDiff
from driftline.audit.replay import location_of, run_key
from driftline.events.outputs import Finding, Summary
from driftline.events.policy import Policy, PolicyError
from driftline.events.policy.loops import LoopSettings
from driftline.events.policy.override import override, own_keys
from driftline.log.base import Log, Record
from driftline.observer.summary import summarize
from driftline.processor.partition import Partition

MAX_RECENT_RUNS = 200
MAX_RECENT_BYTES = 20_000_000
MAX_RUN_BYTES = 10_000_000
# A quiet system's recent runs may lie far apart among the turns of busy ones.
MAX_SCANNED_RECORDS = 200_000

Keys = dict[str, Any]


class Suggestion(msgspec.Struct):
    lines: str
    """YAML, to be merged into the policy file."""
    checked: int
    """The runs that were replayed under it, this one included."""
    changed: list[Change]


async def suggest(
    log: Log, policy: Policy, run: Summary, finding: Finding, recent: Sequence[Summary]
) -> Suggestion | None:
    """None if it is no loop, if `policy` does not raise it, or if the run is too large or no longer whole.

    Each candidate is proved by a replay, so the detector's rules are not repeated here.
    """
    if finding.kind != "loop" or not (own := await _records(log, [run], MAX_RUN_BYTES)):
        return None
    keys = await asyncio.to_thread(_quieting_keys, own[0], policy, finding)
    if keys is None:
        return None
    others = [each for each in recent if each.run_id != run.run_id][:MAX_RECENT_RUNS]
    runs = own + await _records(log, others, MAX_RECENT_BYTES)
    changed = await asyncio.to_thread(_changes, runs, policy, _with_loops(policy, run.system, keys))
    lines = yaml.safe_dump({"systems": {run.system: {"loops": keys}}}, allow_unicode=True)
    return Suggestion(lines, len(runs), changed)


async def _records(log: Log, runs: Sequence[Summary], room: int) -> list[list[Record]]:
    """Of those runs that are whole and fit, with one pass over each partition."""
    places = {run_key(run.run_id): location_of(run) for run in runs}
    found: dict[bytes, list[Record]] = {}
    for index in {place.partition for place in places.values()}:
        retained, _ = await log.bounds("turns", index)
        here = {key: at for key, at in places.items() if at.partition == index}
        if len(runs) > 1:
            retained = max(retained, max(at.last_offset for at in here.values()) - MAX_SCANNED_RECORDS)
        here = {key: at for key, at in here.items() if at.first_offset >= retained}
        if not here:
            continue
        start, last = (
            min(at.first_offset for at in here.values()),
            max(at.last_offset for at in here.values()),
        )
        only = next(iter(here)) if len(here) == 1 else None
        async with contextlib.aclosing(log.read("turns", index, start, last + 1, only)) as batches:
            async for records in batches:
                for record in records:
                    at = here.get(key := record.key or b"")
                    if at is not None and at.first_offset <= record.offset <= at.last_offset:
                        found.setdefault(key, []).append(record)
                        room -= len(record.value or b"")
                if room < 0:
                    return [each for key, each in found.items() if each[-1].offset == places[key].last_offset]
    return list(found.values())


def _replay(records: list[Record], policy: Policy) -> list[Summary]:
    index = records[0].partition
    partition = Partition(index, policy, lambda _: index)
    with contextlib.closing(partition.table):
        expired = partition.apply(records).expired
        return [summarize(run.state, policy) for run in (*expired, *partition.table.in_order())]


def _changes(runs: list[list[Record]], before: Policy, after: Policy) -> list[Change]:
    diff = PolicyDiff()
    for records in runs:
        for summary in _replay(records, before):
            diff.note_before(summary)
    return [change for records in runs for each in _replay(records, after) for change in diff.changes(each)]


def _quieting_keys(records: list[Record], policy: Policy, finding: Finding) -> Keys | None:
    def loops(keys: Keys) -> set[tuple[int, str | None]]:
        summaries = _replay(records, _with_loops(policy, finding.system, keys))
        return {(each.turn, each.tool) for run in summaries for each in run.findings if each.kind == "loop"}

    # The incident must be gone, and not merely found later. The run's other loops may stay.
    found = loops({})
    others = {each for each in found if each[0] != finding.turn}
    if found == others:
        return None

    def quiets(keys: Keys) -> bool:
        try:
            return loops(keys) <= others
        except PolicyError:
            return False

    settings = policy.for_system(finding.system).loops
    for keys in _candidates(settings, finding.tool, len(records)):
        if quiets(keys):
            for name in list(keys) if len(keys) > 1 else ():
                if quiets(fewer := {key: keys[key] for key in keys if key != name}):
                    keys = fewer
            return keys
    return {"enabled": False}


def _candidates(settings: LoopSettings, tool: str | None, turns: int) -> Iterator[Keys]:
    """The narrowest first: a budget for the one tool, then ever higher thresholds."""
    if tool is not None:
        # With room to spare, since the next run may wait longer than this one did.
        yield {"polling_tools": {glob.escape(tool): max(2 * turns, 20)}}
    thresholds = {name: value for name, value in settings if type(value) is int}
    bounds = LoopSettings.model_json_schema()["properties"]
    for factor in (2, 4, 10, max(turns, 20)):
        yield {
            name: int(min(value * factor, bounds[name].get("maximum", value * factor)))
            for name, value in thresholds.items()
        }


def _with_loops(policy: Policy, system: str, keys: Keys) -> Policy:
    loops = own_keys(policy, system).get("loops") or {}
    polling = {"polling_tools": loops.get("polling_tools", {}) | keys.get("polling_tools", {})}
    return override(policy, system, loops=loops | keys | polling)
