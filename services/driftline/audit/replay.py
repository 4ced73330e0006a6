"""Replays a log's records under the policies that it recorded. It only reads."""

from collections.abc import AsyncIterator
from typing import Self

import msgspec

from driftline.errors import DriftlineError
from driftline.events.controls import PolicyChange
from driftline.events.outputs import Location, Summary
from driftline.events.policy import Policy
from driftline.events.prices import PriceList
from driftline.log.base import Log, Record
from driftline.observer.fold import FOLD_VERSION
from driftline.processor.partition import FoldResult, Partition
from driftline.processor.table import TrackedRun

decode_summary = msgspec.json.Decoder(Summary).decode


class StartRemovedError(DriftlineError):
    def __init__(self, run_id: str) -> None:
        super().__init__(f"retention has removed the start of run {run_id!r}, so it cannot be replayed")


def run_key(run_id: str) -> bytes:
    return run_id.encode("utf-8", "replace")


class Replay:
    """One partition. With `policy` it ignores the recorded ones and uses that."""

    def __init__(
        self, log: Log, partition: int, policy: Policy | None = None, slice_records: int = 2000
    ) -> None:
        self.partition = Partition(partition, policy or Policy(), log.partition_for)
        self.other_fold_versions: set[int] = set()
        """Versions of the fold, other than this one, under which replayed records were folded live."""
        self.run_starts: dict[bytes | None, int] = {}
        """By key. Records before these offsets belong to an earlier run of that id, and are passed over."""
        self._log = log
        self._slice_records = slice_records
        self._adopted = [(0, self.partition.policy)]
        self._versions: list[tuple[int, int]] = []
        self.upgraded_at = 0.0
        """When this version of the fold last took over from another, by the log's clock."""
        self._follows_log = policy is None
        self._changes: list[PolicyChange] = []
        self._changes_read_to = 0
        self._prices = PriceList()

    async def batches(
        self, start: int = 0, end: int | None = None, run_id: str | None = None
    ) -> AsyncIterator[FoldResult]:
        """Folds the records from `start` up to `end`. A later call carries on from where this one ended."""
        log, index = self._log, self.partition.index
        if end is None:
            _, end = await log.bounds("turns", index)
        if self._follows_log:
            async for records in log.read("policies", index, self._changes_read_to):
                for record in records:
                    self._note_change(record)
                self._changes_read_to = records[-1].offset + 1
        key = None if run_id is None else run_key(run_id)
        async for records in log.read("turns", index, max(start, self.partition.position), end, key):
            if self.run_starts:
                records = [each for each in records if each.offset >= self.run_starts.get(each.key, 0)]
            while records:
                count = self._adopt_policy(records[: self._slice_records])
                yield self.partition.apply(records[:count])
                records = records[count:]
        self.partition.position = max(self.partition.position, end)

    def _note_change(self, record: Record) -> None:
        change = msgspec.json.decode(record.value or b"", type=PolicyChange)
        if self._versions and self._versions[-1][1] != change.fold_version == FOLD_VERSION:
            self.upgraded_at = record.time
        self._changes.append(change)
        self._versions.append((change.offset, change.fold_version))

    def other_versions_of(self, run: TrackedRun) -> set[int]:
        """The versions of the fold, other than this one, that were live while the run had records."""
        ends = [offset for offset, _ in self._versions[1:]] + [run.last_offset + 1]
        return {
            version
            for (start, version), end in zip(self._versions, ends, strict=False)
            if max(start, run.first_offset) < min(end, run.last_offset + 1)
        } - {FOLD_VERSION}

    def _adopt_policy(self, records: list[Record]) -> int:
        """Takes up the policy of the first record, and returns how many records it holds for."""
        change = None
        while self._changes and self._changes[0].offset <= records[0].offset:
            change = self._changes.pop(0)
            self._prices.known |= change.prices
        if change is not None:
            self.partition.policy = Policy(change.policy, self._prices)
            self._adopted.append((change.offset, self.partition.policy))
            if change.fold_version != FOLD_VERSION:
                self.other_fold_versions.add(change.fold_version)
        if not self._changes:
            return len(records)
        return sum(record.offset < self._changes[0].offset for record in records)

    def policy_of(self, run: TrackedRun) -> Policy:
        """The one in force at the run's last record, under which its summary was published."""
        return next(policy for offset, policy in reversed(self._adopted) if offset <= run.last_offset)

    def close(self) -> None:
        self.partition.table.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def location_of(summary: Summary) -> Location:
    if summary.log is msgspec.UNSET:
        raise DriftlineError(f"the published summary of run {summary.run_id!r} does not say where it lies")
    return summary.log


async def require_start(log: Log, summary: Summary) -> None:
    location = location_of(summary)
    first, _ = await log.bounds("turns", location.partition)
    if location.first_offset < first:
        raise StartRemovedError(summary.run_id)
