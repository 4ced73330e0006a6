"""What must hold after every fault. Each failure is an AssertionError that names the run."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence

import msgspec

from benchmarks.chaos.receiver import Receiver
from benchmarks.workloads import Event
from deploy.stack import Service
from driftline.audit.offline import audit_turns
from driftline.audit.replay import decode_summary
from driftline.audit.selection import Selection
from driftline.audit.verification.verify import verify
from driftline.events.outputs import Summary
from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from driftline.log.base import Log, LogUnavailableError

_PATIENCE_S = 150


async def eventually(complaint: Callable[[], Awaitable[str | None]]) -> None:
    """Waits until there is nothing to complain of."""
    deadline = time.monotonic() + _PATIENCE_S
    while True:
        try:
            found = await complaint()
        except LogUnavailableError as error:
            found = str(error)
        if found is None:
            return
        if time.monotonic() > deadline:
            raise AssertionError(found)
        await asyncio.sleep(0.1)


class Checker:
    def __init__(self, log: Log, policy: Policy, acknowledged: dict[str, list[Event]]) -> None:
        self._log = log
        self._policy = policy
        self._acknowledged = acknowledged
        self._published: dict[str, Summary] = {}
        self._expected: dict[str, Summary] = {}
        self._read_to = [0] * log.partitions

    async def check(self, workers: Sequence[Service], since: float | None) -> None:
        await eventually(self._missing_turns)
        self._compare_with_one_clean_pass()

        async def unverified() -> str | None:
            result = await verify(self._log, Selection(since=since))
            if result.differences:
                raise AssertionError(f"audit --verify failed: {list(result.differences.values())[:3]}")
            return None if result.turns else "audit --verify had nothing to check"

        await eventually(unverified)
        await eventually(lambda: asyncio.to_thread(self._wrong_exports, workers))

    async def check_pages(self, receiver: Receiver) -> None:
        """After `check`. Messages are paced, so this may wait for a quarter of a minute."""
        paging = {
            run.run_id
            for run in self._expected.values()
            if any(finding.severity == "critical" for finding in run.findings)
        }

        async def untold() -> str | None:
            wrong = paging ^ receiver.told().keys()
            return f"the receiver was not told of these, or wrongly: {sorted(wrong)}" if wrong else None

        await eventually(untold)

    async def _missing_turns(self) -> str | None:
        for index in range(self._log.partitions):
            async for records in self._log.read("runs", index, self._read_to[index]):
                self._read_to[index] = records[-1].offset + 1
                for summary in (decode_summary(record.value or b"") for record in records):
                    older = self._published.get(summary.run_id)
                    if older is not None and summary.turns < older.turns:
                        raise AssertionError(
                            f"{summary.run_id} went back from {older.turns} to {summary.turns} turns"
                        )
                    self._published[summary.run_id] = summary
        for run_id, turns in self._acknowledged.items():
            found = self._published[run_id].turns if run_id in self._published else 0
            if found > len(turns):
                raise AssertionError(f"{run_id} counts {found} turns of {len(turns)} sent")
            if found < len(turns):
                return f"{run_id} counts {found} of its {len(turns)} acknowledged turns"
        return None

    def _compare_with_one_clean_pass(self) -> None:
        for run_id, turns in self._acknowledged.items():
            if run_id not in self._expected or self._expected[run_id].turns != len(turns):
                (self._expected[run_id],) = audit_turns(map(validate_turn, turns), self._policy)
            # The sender's retries are duplicates, and rightly counted as such.
            live = msgspec.structs.replace(self._published[run_id], duplicates=0, log=msgspec.UNSET)
            if live != self._expected[run_id]:
                raise AssertionError(f"{run_id} is {live}, and without faults {self._expected[run_id]}")

    def _wrong_exports(self, workers: Sequence[Service]) -> str | None:
        """Too few means that a finding was lost, and too many that two workers export one run."""
        expected = sum(len(summary.findings) for summary in self._expected.values())
        found = sum(worker.metric("driftline_open_findings") for worker in workers)
        return None if found == expected else f"{found:.0f} findings are open in the metrics, not {expected}"
