"""Folds one partition's records. It does no I/O, so both runtimes and the audit share it."""

import contextlib
import logging
import sqlite3
from collections.abc import Callable, Iterable

import msgspec

from driftline.errors import DriftlineError
from driftline.events.controls import Control
from driftline.events.outputs import DeadLetter, Location, Summary
from driftline.events.parsing import Arrival, InvalidTurnError, parse_turn
from driftline.events.policy import Policy
from driftline.events.turn import Turn
from driftline.log.base import CONTROL, MAX_VALUE_BYTES, Entry, Record
from driftline.observer.findings import Outputs
from driftline.observer.fold import Fold, start_run
from driftline.observer.reading.read import read_ahead
from driftline.observer.step import Step
from driftline.observer.summary import summarize
from driftline.processor.dead_letters import dead_letter
from driftline.processor.table import RunTable, TrackedRun

logger = logging.getLogger(__name__)

_decode_control = msgspec.json.Decoder[Control](Control).decode


class FoldResult(msgspec.Struct):
    """What folding some records gave."""

    outputs: Outputs = msgspec.field(default_factory=Outputs)
    dead_letters: list[DeadLetter] = msgspec.field(default_factory=list)
    forwards: list[Entry] = msgspec.field(default_factory=list)
    controls: list[Control] = msgspec.field(default_factory=list)
    expired: list[TrackedRun] = msgspec.field(default_factory=list)
    disordered: dict[str, TrackedRun] = msgspec.field(default_factory=dict)
    """Runs in which a record did not simply become the next turn."""
    endings: list[Turn] = msgspec.field(default_factory=list)
    """Records that tell of a bad ending, whether or not they make a turn."""


class Partition:
    def __init__(self, index: int, policy: Policy, partition_for: Callable[[bytes], int]) -> None:
        self.index = index
        self.policy = policy
        self.position = 0
        """The offset after the last record folded."""
        self.table = RunTable()
        self.changed: dict[str, TrackedRun | None] = {}
        """Since whoever saves them last cleared it. None is a run that expired."""
        self._partition_for = partition_for

    def apply(self, records: Iterable[Record], now: float = 0.0) -> FoldResult:
        """Never raises for anything that a record holds. Records below `position` are skipped."""
        batch = FoldResult()

        def on_bug(step: Step, record: Record, error: Exception) -> None:
            batch.outputs.steps = [other for other in batch.outputs.steps if other is not step]
            batch.dead_letters.append(_refuse(record, error))

        fold = Fold(self.policy, batch.outputs, on_bug)
        unfolded = [record for record in records if record.offset >= self.position]
        for record, arrival in zip(unfolded, self._prepare(unfolded, batch), strict=True):
            try:
                if record.mark == CONTROL:
                    self._apply_control(record, fold, batch)
                elif arrival is None:
                    self._forward(record, batch)
                elif run := self._run_for(record, arrival):
                    state, order = run.state, run.state.order
                    turns, position, duplicates = state.turns + 1, order.position + 1, order.duplicates
                    fold.turn(state, arrival, record)
                    if state.turns != turns or order.position != position or order.duplicates != duplicates:
                        batch.disordered[state.run_id] = run
                    run.updated_at, run.touched_at = record.time, now
            except Exception as error:
                batch.dead_letters.append(letter := _refuse(record, error))
                if record.mark != CONTROL and letter.reason != "system_mismatch":
                    self._note_rejected(record)
            self.position = record.offset + 1
        fold.finish()
        for run in filter(None, map(self.table.active.get, batch.outputs.opened)):
            run.raised_at = now
        return batch

    def _prepare(self, records: list[Record], batch: FoldResult) -> list[Arrival | None]:
        """Parses and reads the turns that are to be folded here. None stands for any other record."""
        arrivals: list[Arrival | None] = []
        for record in records:
            try:
                arrival = None if record.mark == CONTROL else parse_turn(record.value or b"")
            except MemoryError:
                raise
            except Exception:
                arrival = None  # It fails again in its place.
            # A marked record is a copy of one that was counted where it arrived.
            if arrival is not None and arrival.turn.ending is not None and record.mark is None:
                batch.endings.append(arrival.turn)
            arrivals.append(arrival if arrival and self._is_home(record, arrival.turn.run_id) else None)
        with contextlib.suppress(Exception):
            read_ahead(filter(None, arrivals), self.policy)
        return arrivals

    def _is_home(self, record: Record, run_id: str) -> bool:
        """Only a copy under the run's own key is folded, so a run's records can be found by key alone."""
        key = run_id.encode()
        return key == record.key and (run_id in self.table.active or self._partition_for(key) == self.index)

    def _forward(self, record: Record, batch: FoldResult) -> None:
        """Raises InvalidTurnError if it is no turn."""
        if not record.value:
            raise InvalidTurnError("not_json", "the record is empty")
        arrival = parse_turn(record.value)
        if len(arrival.body) > MAX_VALUE_BYTES:
            detail = f"over {MAX_VALUE_BYTES:,} bytes and not keyed to its run's partition"
            raise InvalidTurnError("too_large", detail)
        key = arrival.turn.run_id.encode()
        batch.forwards.append(Entry(key, arrival.body, f"{self.index}:{record.offset}"))

    def _run_for(self, record: Record, arrival: Arrival) -> TrackedRun | None:
        """None if the turn is not to be folded."""
        run_id = arrival.turn.run_id
        if (run := self.table.get(run_id)) is None:
            if (state := start_run(arrival.turn)) is None:
                return None
            run = TrackedRun(state, record.offset, started_at=record.time)
            self.table.active[run_id] = run
        self.changed[run_id] = run
        run.last_offset = record.offset
        return None if record.mark is not None and _is_repeated_forward(run, record.mark) else run

    def _note_rejected(self, record: Record) -> None:
        """The key still says whose turn it was."""
        run_id = (record.key or b"").decode("utf-8", "replace")
        if (run := self.table.get(run_id)) is not None:
            run.state.blindness.add("rejected")
            run.last_offset, self.changed[run_id] = record.offset, run

    def _apply_control(self, record: Record, fold: Fold, batch: FoldResult) -> None:
        try:
            control = _decode_control(record.value or b"")
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InvalidTurnError("invalid_control", str(error)) from None
        if record.key != control.run_id.encode():
            raise InvalidTurnError("invalid_control", "its key is not its run's id")
        run = self.table.get(control.run_id)
        if run is None:
            return
        batch.controls.append(control)
        if not fold.control(run.state, control, record):
            self.table.remove(control.run_id)
            self.changed[control.run_id] = None
            batch.expired.append(run)
            return
        run.last_offset = record.offset
        self.changed[control.run_id] = batch.disordered[control.run_id] = run

    def located_summary(self, run: TrackedRun, policy: Policy | None = None) -> Summary:
        """The summary as the runs topic has it."""
        state = run.state
        summary = summarize(state, policy or self.policy)
        summary.log = Location(
            partition=self.index,
            first_offset=run.first_offset,
            last_offset=run.last_offset,
            started_at=run.started_at,
            updated_at=run.updated_at,
            phase=state.phase,
            open_findings=[finding.id for finding in state.open_findings],
            chain=state.chain,
        )
        return summary


def _refuse(record: Record, error: Exception) -> DeadLetter:
    if isinstance(error, InvalidTurnError):
        return dead_letter(record, error.reason, str(error))
    if isinstance(error, DriftlineError | MemoryError | sqlite3.Error):
        raise error  # The machine's fault, not the record's.
    # A bug that one record triggers would trigger again on every restart and stall the partition.
    logger.error("could not fold offset %d of partition %d", record.offset, record.partition, exc_info=error)
    return dead_letter(record, "internal", type(error).__name__)


def _is_repeated_forward(run: TrackedRun, mark: str) -> bool:
    """A worker that restarts forwards again what it had not checkpointed, in the same order."""
    partition, _, offset = mark.partition(":")
    if not (partition.isdecimal() and offset.isdecimal() and len(partition) < 5 and len(offset) < 19):
        return False
    if run.forwarded is None:
        run.forwarded = {}
    if int(offset) <= run.forwarded.get(int(partition), -1):
        return True
    run.forwarded[int(partition)] = int(offset)
    return False
