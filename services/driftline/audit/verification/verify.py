"""Proves that what was published live is what the log and its recorded policies give."""

import contextlib
from dataclasses import dataclass, field

import msgspec

from driftline.audit.logs import Caveats, PartitionAudit, decode_published, partitions_of
from driftline.audit.selection import Selection
from driftline.audit.verification.chain import first_broken_links
from driftline.audit.verification.expectations import Difference, Expectations, Problem
from driftline.events.hashing import hash_bytes
from driftline.events.outputs import Finding, Signals
from driftline.log.base import Log, Stream
from driftline.processor.partition import FoldResult
from driftline.processor.table import TrackedRun

_OUTPUTS: tuple[Stream, ...] = ("signals", "findings", "runs")
# Brokers' clocks differ, and a turn and its signals may lie on different brokers.
_CLOCK_SLACK_S = 300

_to_json = msgspec.json.Encoder().encode
_decode_signals = msgspec.json.Decoder(Signals).decode
_decode_finding = msgspec.json.Decoder(Finding).decode


@dataclass
class Verification:
    runs: int = 0
    turns: int = 0
    differences: dict[str, Difference] = field(default_factory=dict)
    """The first of each run that has any."""
    other_versions: dict[str, set[int]] = field(default_factory=dict)
    """By run, the other versions of the fold that folded some of it. Only its chain can fail it."""
    notes: dict[str, Difference] = field(default_factory=dict)
    """The first difference of each of those that does not fail."""
    unproven: set[str] = field(default_factory=set)
    """Those made from spans whose chain differs. It hashes spans as their release joined them."""
    conflicts: list[tuple[str, int]] = field(default_factory=list)
    caveats: Caveats = field(default_factory=Caveats)

    def note(self, difference: Difference) -> None:
        run_id, turn = difference.run_id, difference.turn
        firsts = self.notes if run_id in self.other_versions else self.differences
        known = firsts.setdefault(run_id, difference)
        if turn is not None and (known.turn is None or turn < known.turn):
            firsts[run_id] = difference


async def verify(log: Log, selection: Selection) -> Verification:
    result = Verification()
    for index in partitions_of(log, selection):
        audit = PartitionAudit(log, index, selection, None, result.caveats)
        with audit.replay, contextlib.closing(Expectations()) as expected:
            await _PartitionCheck(log, index, audit, expected, result).run()
    for run_id in result.caveats.cut_runs:
        result.differences.pop(run_id, None)
    return result


class _PartitionCheck:
    def __init__(
        self, log: Log, index: int, audit: PartitionAudit, expected: Expectations, result: Verification
    ) -> None:
        self._log = log
        self._index = index
        self._audit = audit
        self._expected = expected
        self._result = result
        self._started: dict[str, float] = {}
        self._doubted: set[str] = set()
        """Runs whose replay does not bear out the published chain."""
        self._traced: set[str] = set()

    async def run(self) -> None:
        log, index, audit = self._log, self._index, self._audit
        await audit.locate()
        # Taken before the turns' end, so that all within them comes from turns that are replayed.
        bounds = {stream: await log.bounds(stream, index) for stream in _OUTPUTS}
        _, audit.end = await log.bounds("turns", index)
        async for batch, processed in audit.batches():
            self._expect_batch(batch, processed)
            for run in audit.whole(batch.expired):
                self._expect_summary(run)
        for run in audit.whole(audit.replay.partition.table.in_order()):
            self._expect_summary(run)
            self._check_location(run, summaries_complete=bounds["runs"][0] == 0)
        for run_id in audit.published.keys() - self._started.keys():
            self._started[run_id] = audit.published[run_id].log.started_at
            self._note(run_id, None, "not_in_log", "it was published, but has no turn in the log")

        earliest = min(self._started.values(), default=None)
        for stream, (first, end) in bounds.items():
            if first > 0 and stream == "signals":
                self._result.caveats.cut_runs |= await self._older_than_retained(stream, first, end)
            elif first > 0 and stream == "findings":
                self._expected.excuse(stream, await self._older_than_retained(stream, first, end))
            if audit.selective:
                first = (
                    end if earliest is None else await log.offset_at(stream, index, earliest - _CLOCK_SLACK_S)
                )
            await self._check_stream(stream, first, end)
        for difference, of_chain in self._expected.differences():
            if difference.run_id in self._started:
                self._result.note(difference)
                if of_chain:
                    self._doubted.add(difference.run_id)
        await self._check_other_versions()
        self._result.conflicts += [each for each in self._expected.conflicts() if each[0] in self._started]

    async def _check_other_versions(self) -> None:
        """Their chains may differ because turns are now ordered otherwise, or because one was changed."""
        result, published = self._result, self._audit.published
        doubted = self._doubted & result.other_versions.keys()
        result.unproven |= doubted & self._traced
        if not (doubted := doubted - self._traced):
            return
        started = {run_id: self._started[run_id] if self._audit.partial else 0.0 for run_id in doubted}
        ends = {run_id: published[run_id].log.chain for run_id in doubted & published.keys()}
        broken = await first_broken_links(self._log, self._index, started, ends, self._audit.key)
        for run_id, turn in broken.items():
            result.notes.pop(run_id, None)
            detail = "chain: the log does not hold the turn that was folded live"
            result.differences[run_id] = Difference(run_id, turn, "differs", detail)

    def _note(self, run_id: str, turn: int | None, problem: Problem, detail: str) -> None:
        self._doubted.add(run_id)
        self._result.note(Difference(run_id, turn, problem, detail))

    def _expect_batch(self, batch: FoldResult, processed: bool) -> None:
        steps, findings, expected = batch.outputs.steps, batch.outputs.findings, self._expected
        self._result.turns += len(steps) if processed else 0
        expected.expect(
            "signals", ((s.signals.run_id, s.number, s.number, processed, _to_json(s.signals)) for s in steps)
        )
        expected.expect("findings", ((f.run_id, f.id, f.turn, processed, _to_json(f)) for f in findings))
        expected.note_turns(
            ((s.turn.run_id, s.turn.turn, hash_bytes(s.body)) for s in steps if s.turn.turn),
            ((s.turn.run_id, n, hash_bytes(s.body)) for s in steps if (n := s.turn.turn) and n != s.number),
        )

    def _expect_summary(self, run: TrackedRun) -> None:
        replay, run_id = self._audit.replay, run.state.run_id
        self._result.runs += 1
        self._started.setdefault(run_id, run.started_at)
        if versions := replay.other_versions_of(run):
            self._result.other_versions[run_id] = versions
            if run.state.order.span_window is not None:
                self._traced.add(run_id)
        summary = replay.partition.located_summary(run, replay.policy_of(run))
        self._expected.expect("runs", [(run_id, run.last_offset, None, False, _to_json(summary))])

    def _check_location(self, run: TrackedRun, summaries_complete: bool) -> None:
        """A summary is compared at its last offset, so one that names another would escape the comparison."""
        run_id, position = run.state.run_id, self._audit.position
        if run.first_offset >= position:
            return
        if (found := self._audit.published.get(run_id)) is None:
            if summaries_complete:
                self._note(run_id, None, "not_published", "its summary cannot be found among the published")
            return
        first, last = found.log.first_offset, found.log.last_offset
        if first != run.first_offset or last > run.last_offset or last < run.last_offset < position:
            offsets = f"{first} to {last}, and its records lie at {run.first_offset} to {run.last_offset}"
            self._note(run_id, None, "differs", f"its summary is of offsets {offsets}")

    async def _older_than_retained(self, stream: Stream, first: int, end: int) -> set[str]:
        """The runs that began before the oldest record that retention has left in the stream."""
        async with contextlib.aclosing(self._log.read(stream, self._index, first, end)) as batches:
            records = await anext(batches, None)
        oldest = records[0].time if records else float("inf")
        return {run_id for run_id, at in self._started.items() if at < oldest}

    async def _check_stream(self, stream: Stream, first: int, end: int) -> None:
        async for records in self._log.read(stream, self._index, first, end, self._audit.key):
            for record in records:
                try:
                    self._check_record(stream, record.value or b"", record.time)
                except (msgspec.DecodeError, ValueError, OverflowError) as error:
                    run_id = (record.key or b"").decode("utf-8", "replace")
                    detail = f"offset {record.offset} of the published {stream} cannot be read: {error}"
                    self._note(run_id, None, "differs", detail)

    def _check_record(self, stream: Stream, value: bytes, time: float) -> None:
        expected = self._expected
        if stream == "runs":
            published = decode_published(value)
            expected.check(stream, published.run_id, published.log.last_offset, value)
        elif stream == "findings":
            finding = _decode_finding(value)
            binding = self._covers(finding.run_id, time) and not expected.superseded(
                finding.run_id, finding.turn
            )
            if not expected.check(stream, finding.run_id, finding.id, value, binding) and binding:
                detail = f"a {finding.kind} finding was published that the replay does not raise"
                self._result.note(Difference(finding.run_id, finding.turn, "not_in_log", detail))
        else:
            signals = _decode_signals(value)
            binding = self._covers(signals.run_id, time)
            if not expected.check(stream, signals.run_id, signals.turn, value, binding) and binding:
                detail = "its signals were published, but the turn is not in the log"
                self._note(signals.run_id, signals.turn, "not_in_log", detail)

    def _covers(self, run_id: str, time: float) -> bool:
        """Whether the replay must have met the output's turn, which may be of an earlier run of that id."""
        # An earlier release may have published past its last checkpoint, and this one folded that again.
        if time < self._audit.replay.upgraded_at and run_id not in self._result.other_versions:
            return False
        return not self._audit.partial or time >= self._started.get(run_id, float("inf"))
