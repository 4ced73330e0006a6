"""Writes and reads the acts of a log, and lays them over the summaries that the fold gave."""

import logging
import time
from collections.abc import Iterable, Sequence

import msgspec

from driftline.events.acts import Act, Feedback, FindingState, Halt
from driftline.events.outputs import Summary
from driftline.log.base import Entry, Log, Record

logger = logging.getLogger(__name__)

_decode = msgspec.json.Decoder[Act](Act).decode


async def append_acts(log: Log, acts: Sequence[Act]) -> None:
    """Stamps each with the time."""
    now = time.time()
    for act in acts:
        act.at = now
    await log.append("acts", [Entry(act.run_id.encode(), msgspec.json.encode(act)) for act in acts])


def decode_acts(records: Iterable[Record]) -> list[Act]:
    acts = []
    for record in records:
        if record.value is None:
            continue
        try:
            act = _decode(record.value)
        except (msgspec.DecodeError, UnicodeError) as error:
            logger.warning("skipped act %d of partition %d: %s", record.offset, record.partition, error)
            continue
        act.at = record.time
        acts.append(act)
    return acts


async def read_acts(log: Log, partition: int, key: bytes | None = None) -> dict[str, list[Act]]:
    """By run id, oldest first."""
    acts: dict[str, list[Act]] = {}
    async for records in log.read("acts", partition, key=key):
        for act in decode_acts(records):
            acts.setdefault(act.run_id, []).append(act)
    return acts


def apply_acts(summary: Summary, acts: Sequence[Act], started_at: float = 0.0) -> Summary:
    """Changes a summary as the fold gave it. Of two acts on one thing, the later holds.

    Feedback from before `started_at` was about an earlier run of this id, which may share its findings' ids.
    """
    summary.acts = [act for act in acts if act.at >= started_at or not isinstance(act, Feedback)]
    states: dict[str, FindingState] = {}
    halted = False
    for act in summary.acts:
        if isinstance(act, Feedback):
            states[act.finding] = act.state
        elif isinstance(act, Halt):
            halted = not act.lift
        else:
            summary.outcome = act.success
    summary.findings = [
        msgspec.structs.replace(each, state=states[each.id]) if each.id in states else each
        for each in summary.findings
    ]
    if halted:
        summary.gate = "YIELD"
    return summary
