"""Fits each system's corridor, and its polling budgets, to runs that are known to be good."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from driftline.audit.calibration.tolerance import fit_limits, runs_needed
from driftline.audit.offline import audit_turns
from driftline.events.outputs import Summary
from driftline.events.parsing import Arrival, InvalidTurnError
from driftline.events.policy import Policy
from driftline.observer.detectors.corridor.corridor import LIMITS
from driftline.observer.detectors.loops.tool_loops import MAX_POLLS
from driftline.observer.lru import remember
from driftline.observer.step import Step
from driftline.processor.enrich import Enrichers

_COUNTS = ("branching_pressure", "step_count")
_DIGITS = 4
# A wait can take longer than any seen so far.
_BUDGET_HEADROOM = 2


@dataclass
class RunProfile:
    system: str
    peaks: dict[str, float] = field(default_factory=dict)
    waits: dict[str, int] = field(default_factory=dict)
    """By tool: the most times running that one call succeeded with one result."""
    pages: frozenset[str] = frozenset()
    """The kinds of its critical findings."""
    polls: dict[int, tuple[int | None, int]] = field(default_factory=dict, repr=False)

    def add(self, step: Step) -> None:
        for name in LIMITS:
            if (value := getattr(step.signals, name)) is not None:
                self.peaks[name] = max(value, self.peaks.get(name, 0))
        activity, tool = step.reading.activity, step.turn.tool
        if tool is not None and activity is not None and activity.call is not None and not activity.failed:
            result, count = self.polls.pop(activity.call, (None, 0))
            count = count + 1 if result == activity.result else 1
            remember(self.polls, activity.call, (activity.result, count), MAX_POLLS)
            if count >= step.policy.loops.rounds:
                self.waits[tool.name] = max(count, self.waits.get(tool.name, 0))
        if step.turn.final:
            self.polls.clear()

    def finish(self, summary: Summary) -> None:
        self.pages = frozenset(finding.kind for finding in summary.findings if finding.severity == "critical")
        self.polls.clear()

    def breaches(self, limits: dict[str, float]) -> bool:
        return any(value > limits.get(name, math.inf) for name, value in self.peaks.items())


@dataclass
class Calibration:
    """One system's."""

    runs: list[RunProfile]
    rate: float
    limits: dict[str, float]
    """By signal. One that no run measured has none."""
    polling_tools: dict[str, int]

    @property
    def runs_needed(self) -> int:
        return runs_needed(len(self.limits), self.rate)

    @property
    def guaranteed(self) -> bool:
        return len(self.runs) >= self.runs_needed

    @property
    def paged(self) -> Counter[str]:
        """By kind, the runs that had a critical finding under the policy that they were read with."""
        return Counter(kind for run in self.runs for kind in sorted(run.pages))


def profile_runs(
    arrivals: Iterable[Arrival],
    policy: Policy,
    enrichers: Enrichers = (),
    on_refused: Callable[[InvalidTurnError], None] | None = None,
) -> dict[str, RunProfile]:
    """By run id."""
    profiles: dict[str, RunProfile] = {}

    def note(steps: list[Step]) -> None:
        for step in steps:
            if step.turn.run_id not in profiles:
                profiles[step.turn.run_id] = RunProfile(step.turn.system)
            profiles[step.turn.run_id].add(step)

    for summary in audit_turns(arrivals, policy, enrichers, note, on_refused):
        if summary.run_id in profiles:
            profiles[summary.run_id].finish(summary)
    return profiles


def calibrate_systems(profiles: Iterable[RunProfile], rate: float) -> dict[str, Calibration]:
    """`rate` is the share of good runs that may breach any limit."""
    by_system = defaultdict[str, list[RunProfile]](list)
    for profile in profiles:
        by_system[profile.system].append(profile)
    return {system: calibrate_runs(runs, rate) for system, runs in sorted(by_system.items())}


def calibrate_runs(runs: list[RunProfile], rate: float) -> Calibration:
    measured = [name for name in LIMITS if any(name in run.peaks for run in runs)]
    fitted = fit_limits([run.peaks for run in runs], measured, rate)
    limits = {name: _round_up(name, limit) for name, limit in fitted.items()}
    return Calibration(runs, rate, limits, _polling_budgets(runs))


def _round_up(name: str, limit: float) -> float:
    if name in _COUNTS:
        return math.ceil(limit)
    rounded = round(float(limit), _DIGITS)
    return rounded if rounded >= limit else round(rounded + 10**-_DIGITS, _DIGITS)


def _polling_budgets(runs: list[RunProfile]) -> dict[str, int]:
    """One good run that looped may be a lucky escape. Two that waited on the same tool are a habit."""
    looped = Counter(tool for run in runs if "loop" in run.pages for tool in run.waits)
    return {
        tool: _BUDGET_HEADROOM * max(run.waits.get(tool, 0) for run in runs)
        for tool, count in sorted(looped.items())
        if count >= 2
    }
