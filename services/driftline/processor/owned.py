"""A partition in the hands of a live processor: what it restores, publishes and checkpoints.

The runtimes differ only in how they read and write. The order of their writes is what keeps every turn:

1. `fold` gives the outputs. They are confirmed first; after a crash they repeat, with the same ids.
2. `checkpoint` gives the state, the summaries and the position, which are written all or nothing.
3. On Kafka the group's offset is committed last. It only says where to start looking.
"""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import msgspec

from driftline.errors import DriftlineError
from driftline.events.controls import Embedding, Judgement, PolicyChange
from driftline.events.policy import Policy
from driftline.events.prices import Rates
from driftline.exporter.collector import Exporter, PartitionStatus
from driftline.log.base import RUN_STATE_KEY, Entry, Log, Record, Stream
from driftline.observer.fold import FOLD_VERSION
from driftline.processor.enrich import EnrichmentQueue, control_entries
from driftline.processor.partition import FoldResult, Partition
from driftline.processor.spoiled import Spoiled
from driftline.processor.table import MAX_STATE_BYTES, TrackedRun, decode_run, encode_run
from driftline.processor.timers import Timers, steady_time

logger = logging.getLogger(__name__)

Writes = dict[Stream, list[Entry]]

# Enough for each stage's code to stay in the CPU's cache, and few enough for their objects to.
_SLICE_RECORDS = 256
_GRACE_S = 600.0
# Checkpoints are spaced to take this share of a process's time.
_CHECKPOINT_SHARE = 0.04
# A process with more live runs than this packs them, at the cost of unpacking each for its next turn.
UNPACKED_RUNS = 20_000

_POSITION_KEY = b"position"

_to_json = msgspec.json.Encoder().encode


class _Position(msgspec.Struct, kw_only=True):
    version: Literal[1] = 1
    offset: int
    partitions: int
    policy: str
    fold_version: int


def add_writes(writes: Writes, more: Writes) -> Writes:
    for stream, entries in more.items():
        writes.setdefault(stream, []).extend(entries)
    return writes


async def processed_position(log: Log, partition: int) -> int:
    """The offset up to which the partition's turns are folded and checkpointed."""
    first, end = await log.bounds("state", partition)
    # Every checkpoint ends with the position, so it lies just before the end unless later ones were aborted.
    reach = 16
    while True:
        start = max(first, end - reach)
        found = [
            r async for records in log.read("state", partition, start, end, _POSITION_KEY) for r in records
        ]
        if found:
            return msgspec.json.decode(found[-1].value or b"", type=_Position).offset
        if start == first:
            return 0
        reach *= 32


class OwnedPartition:
    def __init__(
        self,
        index: int,
        log: Log,
        policy: Policy,
        exporter: Exporter,
        queues: Sequence[EnrichmentQueue[Any]],
        partitions_held: Callable[[], int] = lambda: 1,
    ) -> None:
        self.partition = Partition(index, policy, log.partition_for)
        self.next_policy = policy
        """It holds from the next checkpoint, which records the offset."""
        self.end = 0
        """The log's end, as last heard."""
        self.progress_at = time.time()
        self.checkpoint_spacing_s = 0.0
        """How long the next should wait, by the cost of the last."""
        self._began_at = steady_time()
        self._partition_count = log.partitions
        self._partitions_held = partitions_held
        self._exporter = exporter
        self._queues = queues
        self._timers = Timers(self.partition)
        self._spoiled = Spoiled(index, exporter)
        self._saved: _Position | None = None
        self._recorded_prices: dict[str, Rates | None] = {}
        self._last_words: list[Entry] = []

    @property
    def lag(self) -> int:
        return max(0, self.end - self.partition.position)

    def status(self) -> PartitionStatus:
        active = self.partition.table.active
        runs = [run.state for run in active.values()]
        starts = {name: run.started_at for name, run in active.items() if run.state.open_findings}
        packed = [run.standing for run in self.partition.table.packed.values()]
        return PartitionStatus(self.partition.index, runs, self.lag, self.progress_at, starts, packed)

    @property
    def _room(self) -> int:
        return UNPACKED_RUNS // max(1, self._partitions_held())

    @property
    def is_crowded(self) -> bool:
        """Only a checkpoint packs or shelves the runs that have changed, so it should not wait."""
        return len(self.partition.changed) > self._room

    def hear_end(self, end: int) -> None:
        self.end = end
        if not self.lag:
            self.progress_at = time.time()

    def restore(self, changelog: Iterable[Record]) -> None:
        """Takes the changelog in order, in as many calls as it needs."""
        table = self.partition.table
        for key, value in {record.key or b"": record.value for record in changelog}.items():
            if key == _POSITION_KEY and value:
                self._saved = msgspec.json.decode(value, type=_Position)
                self.partition.position = self._saved.offset
            elif key.startswith(RUN_STATE_KEY):
                run_id = key.removeprefix(RUN_STATE_KEY).decode()
                table.remove(run_id)
                if value:
                    try:
                        run = table.active[run_id] = decode_run(value)
                    except (msgspec.DecodeError, UnicodeError, RecursionError):
                        self._spoiled.note(run_id, self.partition.position, "could not be read back")
                        continue
                    self._put_away(run, value)
        self.progress_at = time.time()

    def take_over(self) -> Writes:
        """Ends a restore. Its writes must be durable, all or nothing, before anything is folded."""
        partition, saved = self.partition, self._saved
        if saved is not None and saved.partitions != self._partition_count:
            raise DriftlineError(
                f"the topics had {saved.partitions} partitions and now have {self._partition_count}, which "
                "parts runs from their state: start new topics with --topic-prefix"
            )
        now = steady_time()
        self._timers.start_windows(partition.table.active.values(), now)
        for run in partition.table.active.values():
            # Its last owner may have died before Prometheus saw the finding, so the hold starts again.
            run.raised_at = now
        if saved is not None and (saved.policy, saved.fold_version) == (
            partition.policy.digest,
            FOLD_VERSION,
        ):
            return {}
        return {"policies": [self._policy_entry()], "state": [self._position_entry()]}

    def meet_log(self, first_offset: int, end: int) -> None:
        """Moves past records that retention removed before they were folded."""
        if end < self.partition.position:
            raise DriftlineError(
                f"partition {self.partition.index} of the turns ends at offset {end}, but its state is at "
                f"{self.partition.position}. If that topic was recreated, start anew with --topic-prefix"
            )
        self.end = end
        if (lost := first_offset - self.partition.position) > 0:
            if self.partition.position:
                logger.error("partition %d: retention removed %d unread records", self.partition.index, lost)
            self.partition.position = first_offset

    def fold(self, records: Sequence[Record]) -> Writes:
        """Entries for `turns` go where their keys say. The others stay on this partition's number."""
        self.progress_at, now = time.time(), steady_time()
        writes: Writes = {"findings": [], "signals": [], "dead-letters": [], "turns": []}
        for start in range(0, len(records), _SLICE_RECORDS):
            batch = self.partition.apply(records[start : start + _SLICE_RECORDS], now)
            self._timers.start_windows(batch.disordered.values(), now)
            for run in filter(self._unsaved, batch.expired):
                self._last_words += self._summary(run)
            self._last_words += map(self._lasting_summary, batch.expired)
            self._report(batch)
            steps, findings = batch.outputs.steps, batch.outputs.findings
            last = self.partition.position - 1
            writes["findings"] += self._spoiled.outputs(findings, last)
            writes["signals"] += self._spoiled.outputs([step.signals for step in steps], last)
            writes["dead-letters"] += [Entry(each.id.encode(), _to_json(each)) for each in batch.dead_letters]
            writes["turns"] += batch.forwards
        return writes

    def _unrecorded_prices(self) -> dict[str, Rates | None]:
        """A replay takes its prices from the log, so that a newer price table cannot change it."""
        known = self.partition.policy.prices.known
        if known == self._recorded_prices:
            return {}
        recorded, self._recorded_prices = self._recorded_prices, dict(known)
        return dict(known.items() - recorded.items())

    def _unsaved(self, run: TrackedRun) -> bool:
        return self._saved is None or run.last_offset >= self._saved.offset

    def _report(self, batch: FoldResult) -> None:
        exporter = self._exporter
        for turn in batch.endings:
            exporter.observe_ending(turn)
        exporter.observe(batch.outputs)
        for control in batch.controls:
            if (run := self.partition.table.active.get(control.run_id)) is None:
                continue
            if isinstance(control, Embedding):
                exporter.observe_embedding(run.state.system, control.semantic_drift)
            elif isinstance(control, Judgement):
                exporter.observe_judgement(run.state, control)
        for queue in self._queues:
            queue.offer(batch.outputs.steps)
        for letter in batch.dead_letters:
            exporter.count_dead_letter(letter.reason)
        if batch.forwards:
            exporter.count_forwarded(len(batch.forwards))
        for run in batch.disordered.values():
            order, (duplicates, late, gaps) = run.state.order, run.reported
            run.reported = (order.duplicates, order.late, order.gaps)
            if run.reported != (duplicates, late, gaps):
                exporter.count_disorder(
                    run.state.system, order.duplicates - duplicates, order.late - late, order.gaps - gaps
                )

    def due(self, behind: bool) -> list[Entry]:
        """The controls to append to this partition's turns now."""
        return control_entries(self._timers.due(steady_time(), behind))

    @property
    def has_unsaved_work(self) -> bool:
        saved = self._saved
        return saved is None or (saved.offset, saved.policy) != (
            self.partition.position,
            self.next_policy.digest,
        )

    def checkpoint(self) -> Writes:
        state, summaries, self._last_words = [], self._last_words, []
        started, in_memory = time.thread_time(), self.partition.table.in_memory
        for run_id, run in self.partition.changed.items():
            key = RUN_STATE_KEY + run_id.encode()
            encoded = None
            if run is not None:
                summaries += self._summary(run)
                encoded = self._spoiled.encoded(run_id, run, run.last_offset, encode_run, MAX_STATE_BYTES)
                if encoded is None:
                    self.partition.table.remove(run_id)
                else:
                    self._put_away(run, encoded)
            state.append(Entry(key, encoded))
        self.partition.changed.clear()
        # A finished run is written once however long we wait, and waiting only keeps it in memory.
        unfinished = 1 - (in_memory - self.partition.table.in_memory) / (len(state) + 1)
        cost = (time.thread_time() - started) * unfinished * self._partition_count
        self.checkpoint_spacing_s = cost / _CHECKPOINT_SHARE
        writes: Writes = {"runs": summaries, "dead-letters": self._spoiled.take_letters()}
        if prices := self._unrecorded_prices():
            writes["policies"] = [self._policy_entry(self._saved.offset if self._saved else 0, prices)]
        if self.next_policy.digest != self.partition.policy.digest:
            self.partition.policy = self.next_policy
            self._timers = Timers(self.partition)
            self._timers.start_windows(self.partition.table.active.values(), steady_time())
            writes.setdefault("policies", []).append(self._policy_entry())
        return writes | {"state": [*state, self._position_entry()]}

    def _policy_entry(
        self, offset: int | None = None, prices: dict[str, Rates | None] | None = None
    ) -> Entry:
        partition = self.partition
        change = PolicyChange(
            partition=partition.index,
            offset=partition.position if offset is None else offset,
            fold_version=FOLD_VERSION,
            policy=partition.policy.document,
            prices=prices or {},
        )
        return Entry(None, _to_json(change))

    def _summary(self, run: TrackedRun) -> list[Entry]:
        """Empty if it cannot be written."""
        run_id = run.state.run_id
        encoded = self._spoiled.encoded(run_id, run, self.partition.position - 1, self._counted_summary)
        return [] if encoded is None else [Entry(run_id.encode(), encoded)]

    def _counted_summary(self, run: TrackedRun) -> bytes:
        summary = self.partition.located_summary(run)
        run.counted = self._exporter.observe_run(summary, run.counted)
        return _to_json(summary)

    def _lasting_summary(self, run: TrackedRun) -> Entry:
        """Under a key of its own, since a later run with this id would replace the one under the id."""
        key = b"%b\0%d" % (run.state.run_id.encode(), run.first_offset)
        return Entry(key, _to_json(self.partition.located_summary(run)))

    def _position_entry(self) -> Entry:
        self._saved = _Position(
            offset=self.partition.position,
            partitions=self._partition_count,
            policy=self.partition.policy.digest,
            fold_version=FOLD_VERSION,
        )
        return Entry(_POSITION_KEY, _to_json(self._saved))

    def _put_away(self, run: TrackedRun, encoded: bytes) -> None:
        table = self.partition.table
        if run.resting:
            lifetime = self.partition.policy.for_system(run.state.system).lifecycle.expire_after_s
            # The clock may have been wrong at this start or the last, which must not drop runs in progress.
            earliest = self._began_at + min(lifetime / 10, _GRACE_S)
            expires_at = min(run.touched_at, steady_time()) + lifetime
            table.shelve(run, encoded, max(earliest, expires_at))
        elif table.in_memory > self._room and run.can_be_packed:
            table.pack(run, encoded)
