"""The tools, agents and runs behind a regression."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from driftline.audit.fleet.facts import AMOUNTS, RunFacts
from driftline.audit.fleet.results import Culprit

MAX_NAMED = 3
# Of the whole rise, so that noise in other tools is not blamed too.
_LEAST_PART = 0.15
_BY_CALLS = ("turns", "tokens", "cost_usd", "duration_s")

_Blame = Counter[tuple[Literal["tool", "agent"], str]]


def culprits(measure: str, runs: Sequence[RunFacts], baseline: Sequence[RunFacts]) -> list[Culprit]:
    now, before = _blame(measure, runs), _blame(measure, baseline)
    named = []
    for role in ("tool", "agent"):
        found = [
            Culprit(*key, count / len(runs), before[key] / len(baseline))
            for key, count in now.items()
            # A quarter more, and by more than counts of this size differ by chance.
            if key[0] == role
            and count > 1.25 * (expected := before[key] * len(runs) / len(baseline))
            and count - expected > 2 * math.sqrt(count + expected)
        ]
        rise = sum(map(_rise, found))
        named += [
            each for each in heapq.nlargest(MAX_NAMED, found, _rise) if _rise(each) >= _LEAST_PART * rise
        ]
    return named


def examples(measure: str, runs: Sequence[RunFacts], named: Sequence[Culprit]) -> list[str]:
    """The runs with the most of an amount, or else those with the mark, a culprit's first."""
    if measure in AMOUNTS:
        index = list(AMOUNTS).index(measure)
        measured = (run for run in runs if run.amounts[index])
        return [
            run.run_id for run in heapq.nlargest(MAX_NAMED, measured, lambda run: run.amounts[index] or 0)
        ]
    keys = [(each.role, each.name) for each in named]
    marked = (run for run in runs if _has(measure, run))
    ranked = heapq.nlargest(MAX_NAMED, marked, lambda run: [_blame(measure, [run])[key] > 0 for key in keys])
    return [run.run_id for run in ranked]


def _has(measure: str, run: RunFacts) -> bool:
    return (
        run.success is False if measure == "success" else any(each.measure == measure for each in run.marks)
    )


def _rise(culprit: Culprit) -> float:
    return culprit.value - culprit.baseline


def _blame(measure: str, runs: Sequence[RunFacts]) -> _Blame:
    """Spending is laid to the tools called more, failure to those that fail, and a finding to its own."""
    blame = _Blame()
    for run in runs:
        if (
            measure in _BY_CALLS
            or measure == "tool_errors"
            or (measure == "success" and run.success is False)
        ):
            for name, (calls, errors) in run.tools.items():
                blame["tool", name] += calls if measure in _BY_CALLS else errors
        kinds = ("contract",) if measure.endswith("_rate") else (measure,)
        marks = [mark for mark in run.marks if mark.measure in kinds]
        blame.update({("agent", mark.agent): 1 for mark in marks if mark.agent})
        blame.update({("tool", mark.tool): 1 for mark in marks if mark.tool})
    return blame
