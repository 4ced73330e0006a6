"""Replays the selected runs of a log. The runs topic says where each lies, so little else is read."""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from dataclasses import dataclass, field

import msgspec

from driftline.audit.acts import apply_acts, read_acts
from driftline.audit.offline import shelve_finished
from driftline.audit.replay import Replay, run_key
from driftline.audit.selection import Selection
from driftline.events.acts import Act
from driftline.events.outputs import Location, Summary
from driftline.events.policy import Policy
from driftline.log.base import Log
from driftline.observer.fold import Fold
from driftline.observer.summary import summarize
from driftline.processor.owned import processed_position
from driftline.processor.partition import FoldResult
from driftline.processor.table import TrackedRun


class Published(msgspec.Struct, gc=False):
    """The part of a published summary that says which run it is, and where."""

    run_id: str
    system: str
    log: Location


@dataclass
class Caveats:
    """What a replay could not cover."""

    cut_runs: set[str] = field(default_factory=set)
    """Runs whose start retention has removed."""
    unprocessed_turns: int = 0
    unforwarded_turns: int = 0
    """They lie on another partition than their run's, and no processor has moved them yet."""
    dead_letters: int = 0
    other_fold_versions: set[int] = field(default_factory=set)


decode_published = msgspec.json.Decoder(Published).decode


def partitions_of(log: Log, selection: Selection) -> range | list[int]:
    return (
        range(log.partitions) if selection.run_id is None else [log.partition_for(run_key(selection.run_id))]
    )


class PartitionAudit:
    def __init__(
        self, log: Log, index: int, selection: Selection, policy: Policy | None, caveats: Caveats
    ) -> None:
        self.replay = Replay(log, index, policy)
        self.key = None if selection.run_id is None else run_key(selection.run_id)
        self.selective = selection != Selection()
        self.published: dict[str, Published] = {}
        self.position = 0
        """The processor has checkpointed every record before it."""
        self.end = 0
        self._log = log
        self._index = index
        self._selection = selection
        self._caveats = caveats
        self._first = 0
        self._starts: dict[str, int] = {}
        self._skipped: set[str] = set()

    async def locate(self) -> None:
        log, index, selection = self._log, self._index, self._selection
        self.position = await processed_position(log, index)
        self._first, self.end = await log.bounds("turns", index)
        async for records in log.read("runs", index):
            # The summary of a run that has expired is also under its id, a NUL and its first offset.
            for record in (each for each in records if (each.key or b"").startswith(self.key or b"")):
                # A run whose summary is unreadable counts as never published, which verifying reports.
                with contextlib.suppress(msgspec.DecodeError, UnicodeError):
                    found = decode_published(record.value or b"")
                    if selection.run_id in (None, found.run_id):
                        self._note_published(found)
        for run_id, found in list(self.published.items()):
            place = found.log
            if selection.takes_name(run_id, found.system) and selection.takes_time(
                place.started_at, place.updated_at
            ):
                if place.first_offset >= self._first or not self._first:
                    continue
                if place.last_offset >= self._first or self.selective:
                    self._caveats.cut_runs.add(run_id)
            self._skipped.add(run_id)
            del self.published[run_id]
        if self.partial:
            self.replay.run_starts = {run_key(name): self._starts.get(name, 0) for name in self.published}

    def _note_published(self, found: Published) -> None:
        """An id that was used again is replayed from its earliest run that the selection takes."""
        self.published[found.run_id] = found
        place = found.log
        if place.first_offset >= self._first and self._selection.takes_time(
            place.started_at, place.updated_at
        ):
            self._starts[found.run_id] = min(self._starts.get(found.run_id, 2**63), place.first_offset)

    @property
    def partial(self) -> bool:
        """The replay may begin in the middle of some run."""
        return self.selective or self._first > 0

    def wants(self, run_id: str, system: str) -> bool:
        return run_id not in self._skipped and self._selection.takes_name(run_id, system)

    async def batches(self) -> AsyncIterator[tuple[FoldResult, bool]]:
        """Each with whether the processor has checkpointed it. They hold only what the selection wants."""
        start, end = 0, self.position
        if self.selective:
            places = [found.log for found in self.published.values()]
            start = min(self.replay.run_starts.values(), default=end)
            end = min(end, max((place.last_offset + 1 for place in places), default=end))
        for processed, first, last in ((True, start, min(end, self.end)), (False, self.position, self.end)):
            async for batch in self.replay.batches(first, last, self._selection.run_id):
                self._tidy(batch)
                if not processed:
                    self._caveats.unprocessed_turns += len(batch.outputs.steps)
                    self._caveats.unforwarded_turns += len(batch.forwards)
                yield batch, processed
        self._caveats.other_fold_versions |= self.replay.other_fold_versions

    def _tidy(self, batch: FoldResult) -> None:
        partition, outputs = self.replay.partition, batch.outputs
        partition.changed.clear()
        shelve_finished(partition.table, outputs.steps)
        self._caveats.dead_letters += len(batch.dead_letters)
        if self._skipped or self.selective:
            outputs.steps = [
                each for each in outputs.steps if self.wants(each.signals.run_id, each.signals.system)
            ]
            outputs.findings = [each for each in outputs.findings if self.wants(each.run_id, each.system)]

    def stop_waiting(self) -> FoldResult:
        """Stands in for the reorder timeouts that a processor has yet to write."""
        batch, partition = FoldResult(), self.replay.partition
        for run_id in [run.state.run_id for run in partition.table.in_order() if run.state.order.waiting]:
            if (run := partition.table.get(run_id)) is not None:
                Fold(partition.policy, batch.outputs).stop_waiting(run.state)
        self._tidy(batch)
        return batch

    def whole(self, runs: Iterable[TrackedRun]) -> Iterator[TrackedRun]:
        """Those of the runs that were asked for and were seen from their start."""
        for run in runs:
            state = run.state
            if not self.wants(state.run_id, state.system):
                continue
            if state.run_id not in self.published:
                if not self._selection.takes_time(run.started_at, run.updated_at):
                    continue
                # Either retention took its summary along with its start, or no processor has seen it yet.
                lost_start = any(first == 1 for first, _ in state.order.missing)
                if self._first > 0 and (lost_start or run.first_offset < self.position):
                    self._caveats.cut_runs.add(state.run_id)
                    continue
            yield run


def _summary(run: TrackedRun, replay: Replay, acts: dict[str, list[Act]], located: bool) -> Summary:
    policy = replay.policy_of(run)
    summary = replay.partition.located_summary(run, policy) if located else summarize(run.state, policy)
    return apply_acts(summary, acts.get(summary.run_id, ()), run.started_at)


async def audit_log(
    log: Log,
    selection: Selection,
    policy: Policy | None,
    caveats: Caveats,
    on_batch: Callable[[FoldResult], None] = lambda _: None,
    ends: dict[int, int] | None = None,
    located: bool = False,
) -> AsyncIterator[Summary]:
    """Without a policy, each record is folded under the one that the log recorded for it.

    Two replays that are given the same `ends` stop at the same records, however the log grows in between.
    With `located` a summary has its `log`, as on the runs topic.
    """
    for index in partitions_of(log, selection):
        audit = PartitionAudit(log, index, selection, policy, caveats)
        with audit.replay as replay:
            await audit.locate()
            acts = await read_acts(log, index, audit.key)
            if ends is not None:
                audit.end = ends.setdefault(index, audit.end)
            async for batch, _ in audit.batches():
                on_batch(batch)
                for run in audit.whole(batch.expired):
                    yield _summary(run, replay, acts, located)
            on_batch(audit.stop_waiting())
            for run in audit.whole(replay.partition.table.in_order()):
                yield _summary(run, replay, acts, located)
