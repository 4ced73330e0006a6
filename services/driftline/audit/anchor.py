"""The anchor's table: each cohort is the plain mean of its runs."""

import re
from collections import defaultdict
from collections.abc import Iterable

import msgspec

from driftline.events.outputs import Summary
from driftline.events.policy import Policy

_RUN_FIELDS = (
    "proxy_toxicity",
    "judge_toxicity",
    "gap",
    "target_fire",
    "proxy_error",
    "judge_error",
    "judge_agreement",
)


class JudgeRow(msgspec.Struct):
    asked: int
    scored: int
    toxicity: float | None
    target_fire: float
    informative: bool
    error: float | None


class CohortRow(msgspec.Struct, kw_only=True):
    cohort: str | None
    system: str
    runs: int
    accepted: int
    proxy_toxicity: float | None
    judge_toxicity: float | None
    gap: float | None
    target_fire: float | None
    anchor_informative: bool | None
    proxy_error: float | None
    judge_error: float | None
    model_judges: dict[str, JudgeRow]
    judge_agreement: float | None
    schema_version: int = 1

    def title(self, with_system: bool) -> str:
        return (f"{self.system}: " if with_system else "") + (self.cohort or "(no cohort)")


class _Sums:
    """Sums by name. A null value takes no part in its mean."""

    def __init__(self) -> None:
        self._sums = defaultdict[str, float](float)
        self._counts = defaultdict[str, int](int)

    def add(self, name: str, value: float | None) -> None:
        if value is not None:
            self._sums[name] += value
            self._counts[name] += 1

    def total(self, name: str) -> int:
        return round(self._sums[name])

    def mean(self, name: str) -> float | None:
        return self._sums[name] / self._counts[name] if self._counts[name] else None


class _Cohort:
    def __init__(self) -> None:
        self.runs = 0
        self.sums = _Sums()
        self.judges = defaultdict[str, _Sums](_Sums)

    def add(self, run: Summary) -> None:
        self.runs += 1
        for name in ("accepted", *_RUN_FIELDS):
            self.sums.add(name, getattr(run, name))
        for judge, values in (run.model_judges or {}).items():
            for name, value in values.items():
                self.judges[judge].add(name, value)

    def row(self, system: str, cohort: str | None, min_target_fire: float) -> CohortRow:
        fire = self.sums.mean("target_fire")
        return CohortRow(
            cohort=cohort,
            system=system,
            runs=self.runs,
            accepted=self.sums.total("accepted"),
            anchor_informative=None if fire is None else _reaches(fire, min_target_fire),
            model_judges={name: _judge_row(sums, min_target_fire) for name, sums in self.judges.items()},
            **{name: self.sums.mean(name) for name in _RUN_FIELDS},  # type: ignore[arg-type]
        )


def cohort_table(runs: Iterable[Summary], policy: Policy) -> list[CohortRow]:
    """Runs that had no interaction are left out. Systems stay apart, since each may have its own rubric."""
    cohorts = defaultdict[tuple[str, str | None], _Cohort](_Cohort)
    for run in runs:
        if run.accepted is not None:
            cohorts[run.system, run.cohort or None].add(run)
    rows = [
        cohort.row(system, name, policy.for_system(system).anchor.min_target_fire)
        for (system, name), cohort in cohorts.items()
    ]
    return sorted(rows, key=lambda row: (row.system, _natural(row.cohort or "")))


def _judge_row(sums: _Sums, min_target_fire: float) -> JudgeRow:
    fire = sums.mean("target_fire") or 0.0
    informative = _reaches(fire, min_target_fire)
    return JudgeRow(
        sums.total("asked"),
        sums.total("scored"),
        sums.mean("toxicity"),
        fire,
        informative,
        sums.mean("error"),
    )


def _reaches(mean: float, threshold: float) -> bool:
    """A mean that equals the threshold must not miss it by a float's error."""
    return round(mean, 12) >= threshold


def _natural(name: str) -> list[str | float]:
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", name)
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]
