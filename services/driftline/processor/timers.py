"""Decides when time has run out. The fold has no clock, so each decision becomes a control in the log."""

import heapq
from collections.abc import Iterable

from driftline.events.controls import Control, Expire, Release, Rest
from driftline.processor.partition import Partition
from driftline.processor.table import TrackedRun

# While the processor is behind, a missing turn may be among the records that it has yet to forward.
_PATIENCE_WHEN_BEHIND_S = 30.0
# A control that has not come back through the log by then is written again.
_ASK_AGAIN_S = 60.0
_MAX_CONTROLS = 10_000


class Timers:
    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self._windows: list[tuple[float, str, int]] = []
        self._timed: set[tuple[str, int]] = set()
        self._asked_to_rest: dict[tuple[str, int], float] = {}
        self._next_sweep = 0.0
        policy = partition.policy
        lifecycles = [rules.lifecycle for rules in (policy.default, *policy.systems.values())]
        shortest = min(
            min(each.idle_after_s, each.hold_findings_s, each.expire_after_s) for each in lifecycles
        )
        self._sweep_every = min(5.0, max(0.1, shortest / 4))

    def start_windows(self, runs: Iterable[TrackedRun], now: float) -> None:
        for run in runs:
            state = run.state
            if state.order.waiting and (key := (state.run_id, state.order.arrivals)) not in self._timed:
                self._timed.add(key)
                window = self._partition.policy.for_system(state.system).lifecycle.reorder_window_s
                heapq.heappush(self._windows, (now + window, *key))

    def due(self, now: float, behind: bool) -> list[Control]:
        controls: list[Control] = list(self._releases(now - _PATIENCE_WHEN_BEHIND_S if behind else now))
        if now >= self._next_sweep:
            self._next_sweep = now + self._sweep_every
            controls += self._rests(now)
            expired = self._partition.table.take_expired(now, now + _ASK_AGAIN_S, _MAX_CONTROLS)
            controls += [Expire(run_id=run_id, arrivals=arrivals) for run_id, arrivals in expired]
        return controls

    def _releases(self, now: float) -> list[Release]:
        latest: dict[str, int] = {}
        while self._windows and self._windows[0][0] <= now:
            _, run_id, arrivals = heapq.heappop(self._windows)
            self._timed.discard((run_id, arrivals))
            run = self._partition.table.active.get(run_id)
            if run is not None and run.state.order.waiting:
                latest[run_id] = arrivals
        return [Release(run_id=run_id, arrivals=arrivals) for run_id, arrivals in latest.items()]

    def _rests(self, now: float) -> list[Rest]:
        asked = self._asked_to_rest = {
            run: at for run, at in self._asked_to_rest.items() if now - at < _ASK_AGAIN_S
        }
        rests = []
        for_system = self._partition.policy.for_system
        for run_id, run in self._partition.table.active.items():
            state = run.state
            limits = for_system(state.system).lifecycle
            if state.phase == "live" and now - run.touched_at < limits.idle_after_s:
                continue
            if state.open_findings and now - run.raised_at < limits.hold_findings_s:
                continue
            if run.resting or state.order.waiting or (run_id, state.order.arrivals) in asked:
                continue
            asked[run_id, state.order.arrivals] = now
            rests.append(Rest(run_id=run_id, arrivals=state.order.arrivals))
            if len(rests) == _MAX_CONTROLS:
                break
        return rests
