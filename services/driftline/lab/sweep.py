"""Runs scripts under each condition and team, several times, and tabulates what the fold made of them."""

from collections.abc import Iterable, Sequence
from statistics import fmean, median

import msgspec

from driftline.events.outputs import Summary
from driftline.lab.agents import Team
from driftline.lab.script import Condition, Script

SCRIPTED = "scripted"


class Trial(msgspec.Struct, frozen=True):
    """One row's setting. Without a team, the agents answer exactly as scripted."""

    script: Script
    team: Team | None
    condition: Condition

    @property
    def model(self) -> str:
        return SCRIPTED if self.team is None else self.team.name


class SweepRow(msgspec.Struct, kw_only=True):
    script: str
    model: str
    condition: Condition
    gain: float | None
    """Null where the models chose their own confidence."""
    runs: int
    failed: int
    """Repeats that an endpoint's failure cut short or prevented. They take no part in the figures."""
    unmeasured: int
    """Runs in which most turns had no confidence. They cannot be said to have avoided lock-in."""
    drift_onset: float | None
    """The median closure turn of the runs that reached closure."""
    lock_in_probability: float | None
    amplification_slope: float | None
    decision_error: float | None
    """The mean of each run's last."""
    decision_error_peak: float | None
    scc: float | None
    cv_rate: float | None
    schema_version: int = 1


def tabulate(trial: Trial, runs: Sequence[Summary], repeats: int) -> SweepRow:
    onsets = [run.closure_turn for run in runs if run.closure_turn is not None]
    measured = [run for run in runs if run.closure_turn is not None or (run.belief_coverage or 0) >= 0.5]
    return SweepRow(
        script=trial.script.name,
        model=trial.model,
        condition=trial.condition,
        gain=None if trial.team is not None and trial.team.free else trial.script.gain.rate,
        runs=len(runs),
        failed=repeats - len(runs),
        unmeasured=len(runs) - len(measured),
        drift_onset=median(onsets) if onsets else None,
        lock_in_probability=len(onsets) / len(measured) if measured else None,
        amplification_slope=_mean(run.amplification_slope for run in measured),
        decision_error=_mean(run.decision_error for run in measured),
        decision_error_peak=_mean(run.decision_error_peak for run in measured),
        scc=_mean(run.scc for run in runs),
        cv_rate=_mean(run.cv_rate for run in runs),
    )


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
