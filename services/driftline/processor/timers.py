"""Decides when time has run out. The fold has no clock, so each decision becomes a control in the log."""

import heapq
import time
from collections.abc import Iterable, Iterator
from itertools import islice

from driftline.events.controls import FOR_EVER, WAITS, Control, Expire, Overdue, Release, Rest
from driftline.observer.state import RunState
from driftline.processor.partition import Partition
from driftline.processor.table import TrackedRun

# While the processor is behind, a missing turn may be among the records that it has yet to forward.
_PATIENCE_WHEN_BEHIND_S = 30.0
# A control that has not come back through the log by then is written again.
_ASK_AGAIN_S = 60.0
_MAX_CONTROLS = 10_000
_STARTED_AT = time.time() - time.monotonic()


def steady_time() -> float:
    """Epoch seconds that go on evenly, whoever sets the clock."""
    return _STARTED_AT + time.monotonic()


class Timers:
    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self._waits: list[tuple[float, str, int, int]] = []
        """When, which run, up to which arrival, and for how many windows it will then have waited."""
        self._timed: set[tuple[str, int]] = set()
        self._calls: dict[tuple[str, int], float] = {}
        """When each open call was first seen, by its run and the record from which its time counts."""
        self._asked: dict[tuple[str, int, type], float] = {}
        self._next_sweep = 0.0

    def start_windows(self, runs: Iterable[TrackedRun], now: float) -> None:
        for run in runs:
            state = run.state
            if state.order.longest_wait and (key := (state.run_id, state.order.arrivals)) not in self._timed:
                self._timed.add(key)
                heapq.heappush(self._waits, (now + self._window(state), *key, 1))

    def due(self, now: float, behind: bool) -> list[Control]:
        controls: list[Control] = list(self._releases(now - _PATIENCE_WHEN_BEHIND_S if behind else now))
        if now >= self._next_sweep:
            self._next_sweep = now + self._sweep_every()
            self._asked = {what: at for what, at in self._asked.items() if now - at < _ASK_AGAIN_S}
            unasked = (each for each in self._sweep(now, behind) if self._is_unasked(each, now))
            controls += islice(unasked, _MAX_CONTROLS)
            expired = self._partition.table.take_expired(now, now + _ASK_AGAIN_S, _MAX_CONTROLS)
            controls += [Expire(run_id=run_id, arrivals=arrivals) for run_id, arrivals in expired]
        return controls

    def _window(self, state: RunState) -> float:
        return self._partition.policy.for_system(state.system).lifecycle.reorder_window_s

    def _sweep_every(self) -> float:
        policy = self._partition.policy
        shortest = min(
            min(life.idle_after_s, life.hold_findings_s, life.expire_after_s, rules.hang.after_s / 2)
            for rules in (policy.default, *policy.systems.values())
            for life in [rules.lifecycle]
        )
        return min(5.0, max(0.1, shortest / 4))

    def _releases(self, now: float) -> list[Release]:
        latest: dict[tuple[int, str], int] = {}
        further = []
        while self._waits and self._waits[0][0] <= now:
            at, run_id, arrivals, windows = heapq.heappop(self._waits)
            run = self._partition.table.active.get(run_id)
            if run is None or windows > run.state.order.longest_wait:
                self._timed.discard((run_id, arrivals))
                continue
            latest[windows, run_id] = arrivals
            if longer := next((each for each in WAITS if each > windows), None):
                further.append((at + (longer - windows) * self._window(run.state), run_id, arrivals, longer))
            else:
                self._timed.discard((run_id, arrivals))
        for wait in further:
            heapq.heappush(self._waits, wait)
        return [
            Release(run_id=run_id, arrivals=count, windows=each) for (each, run_id), count in latest.items()
        ]

    def _sweep(self, now: float, behind: bool) -> Iterator[Overdue | Release | Rest]:
        first_seen, self._calls = self._calls, {}
        for run_id, run in self._partition.table.active.items():
            state, arrivals = run.state, run.state.order.arrivals
            rules = self._partition.policy.for_system(state.system)
            if calls := state.hang.unreported(state):
                seen = {(run_id, call.since): first_seen.get((run_id, call.since), now) for call in calls}
                self._calls |= seen
                overdue = [since for (_, since), at in seen.items() if now - at >= rules.hang.after_s]
                # Its answer may be in the backlog.
                if overdue and not behind:
                    yield Overdue(run_id=run_id, arrivals=max(overdue))
                continue
            # A clock that was set back before a restart must not keep a run live until it has caught up.
            run.touched_at, run.raised_at = min(run.touched_at, now), min(run.raised_at, now)
            silent = now - run.touched_at >= rules.lifecycle.idle_after_s
            if run.resting or state.order.longest_wait or (state.phase == "live" and not silent):
                continue
            if state.order.waiting and silent:
                yield Release(run_id=run_id, arrivals=arrivals, windows=FOR_EVER)
            elif state.open_findings:
                if now - run.raised_at >= rules.lifecycle.hold_findings_s:
                    yield Rest(run_id=run_id, arrivals=arrivals)
            elif state.phase == "live":
                yield Rest(run_id=run_id, arrivals=arrivals)
        yield from self._sweep_packed(now)

    def _sweep_packed(self, now: float) -> Iterator[Rest]:
        policy = self._partition.policy
        for run_id, run in self._partition.table.packed.items():
            run.touched_at = min(run.touched_at, now)
            if now - run.touched_at >= policy.for_system(run.system).lifecycle.idle_after_s:
                yield Rest(run_id=run_id, arrivals=run.arrivals)

    def _is_unasked(self, control: Overdue | Release | Rest, now: float) -> bool:
        what = (control.run_id, control.arrivals, type(control))
        if what in self._asked:
            return False
        self._asked[what] = now
        return True
