"""Holds each group of a system's runs against its baseline, on every measure."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import msgspec

from driftline.audit.fleet import causes, statistics
from driftline.audit.fleet.facts import AMOUNTS, UNMEASURED, RunFacts
from driftline.audit.fleet.results import Comparison, Measure, Verdict
from driftline.audit.fleet.statistics import Chances
from driftline.errors import DriftlineError
from driftline.observer.state import KINDS

MIN_RUNS = 10
"""On each side."""
MAX_GROUPS = 2000
SIGNIFICANCE = 0.025
"""The chance, over all measures and groups together, of naming a regression among equal groups."""
# With enough runs any difference is significant. One worth naming is a tenth, and for a share half a point.
_LEAST_RATIO = 1.1
_LEAST_POINTS = 0.005

_TITLES = {"success": "Runs that succeed", UNMEASURED: "Runs that are unmeasured"}
_VERDICTS: tuple[Verdict, ...] = ("worse", "better", "no clear change", "too few runs")

_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(RunFacts).decode


class _Group:
    """Its runs are kept packed, at a fifth of the size, since only a regression needs them again."""

    def __init__(self, name: str | None) -> None:
        self.name = name
        self.started_at: float | None = None
        self.marked = Counter[str]()
        self.packed: list[bytes] = []
        self._amounts = array("d")
        self._outcomes = {True: 0, False: 0, None: 0}

    def add(self, run: RunFacts) -> None:
        if run.started_at is not None and (self.started_at is None or run.started_at < self.started_at):
            self.started_at = run.started_at
        if run.marks:
            self.marked.update({mark.measure for mark in run.marks})
        self._amounts.extend([math.nan if each is None else each for each in run.amounts])
        self._outcomes[run.success] += 1
        self.packed.append(_pack(run))

    @cached_property
    def amounts(self) -> dict[str, statistics.Values]:
        return dict(zip(AMOUNTS, statistics.columns(self._amounts, len(AMOUNTS)), strict=True))

    @cached_property
    def runs(self) -> list[RunFacts]:
        return list(map(_unpack, self.packed))

    def count(self, measure: str) -> tuple[int, int]:
        """The runs that have it, and those that could."""
        if measure == "success":
            return self._outcomes[True], self._outcomes[True] + self._outcomes[False]
        return self.marked[measure], len(self.packed)


class _Test(NamedTuple):
    measure: Measure
    chances: Chances
    group: _Group
    baseline: _Group


def compare(runs: Iterable[RunFacts], by: str, baseline: str | None = None) -> list[Comparison]:
    """By system, oldest group first. The default baseline is a system's oldest group that has enough runs."""
    systems = defaultdict[str, dict[str | None, _Group]](dict)
    for run in runs:
        named, name = systems[run.system], run.group(by)
        (named.get(name) or named.setdefault(name, _Group(name))).add(run)
    if (count := sum(map(len, systems.values()))) > MAX_GROUPS:
        raise DriftlineError(
            f"{by} makes {count:,} groups, and the limit is {MAX_GROUPS:,}: select fewer runs"
        )
    rows: list[Comparison] = []
    tests: list[_Test] = []
    for system in sorted(systems):
        groups = sorted(
            systems[system].values(), key=lambda each: (each.name is None, each.started_at or math.inf)
        )
        base = _choose_baseline(groups, baseline)
        shares = sorted({name for group in groups for name in group.marked} | {*KINDS, *_TITLES})
        for group in groups:
            row = Comparison(
                system, group.name, len(group.packed), base.name if base else None, group.started_at
            )
            row.measures = list(_estimate(group, shares))
            rows.append(row)
            if group is base:
                for each in row.measures:
                    each.verdict = row.verdict = "baseline"
            elif base is not None and group.name is not None:
                tests += filter(None, (_test(each, group, base) for each in row.measures))
    _judge(tests)
    for row in rows:
        row.regressed = [each.name for each in row.measures if each.verdict == "worse"]
        verdicts = {each.verdict for each in row.measures}
        row.verdict = next((verdict for verdict in _VERDICTS if verdict in verdicts), row.verdict)
    return rows


def _choose_baseline(groups: list[_Group], asked: str | None) -> _Group | None:
    named = [group for group in groups if group.name is not None and asked in (None, group.name)]
    return next((group for group in named if len(group.packed) >= MIN_RUNS), next(iter(named), None))


def _estimate(group: _Group, shares: list[str]) -> Iterator[Measure]:
    for name in shares:
        count, runs = group.count(name)
        if runs:
            yield Measure(name, _title(name), "share", runs, *statistics.share(count, runs))
    for name, values in group.amounts.items():
        if len(values):
            is_share = name.endswith(("_rate", "_errors"))
            estimate = statistics.mean(values, 1.0 if is_share else math.inf)
            yield Measure(name, AMOUNTS[name], "share" if is_share else "mean", len(values), *estimate)


def _title(name: str) -> str:
    if name in KINDS:
        return f"Finding: {KINDS[name].title}"
    return _TITLES.get(name) or f"Sign: {name.replace('_', ' ')}"


def _test(measure: Measure, group: _Group, base: _Group) -> _Test | None:
    name, values = measure.name, base.amounts.get(measure.name)
    total, runs = base.count(name) if values is None else (values.sum(), len(values))
    measure.baseline = float(total / runs) if runs else None
    if min(runs, measure.runs) < MIN_RUNS:
        measure.verdict = "too few runs"
        return None
    measure.verdict = "no clear change"
    if not total and not measure.value:
        return None
    if values is None:
        chances = statistics.compare_shares(*group.count(name), *base.count(name))
    else:
        chances = statistics.compare_amounts(group.amounts[name], values)
    return _Test(measure, Chances(*reversed(chances)) if name == "success" else chances, group, base)


def _judge(tests: list[_Test]) -> None:
    worse = statistics.holm([test.chances.higher for test in tests])
    better = statistics.holm([test.chances.lower for test in tests])
    for (measure, _, group, base), p_worse, p_better in zip(tests, worse, better, strict=True):
        now, before = measure.value, measure.baseline or 0.0
        if measure.name == "success":
            now, before = 1 - now, 1 - before
        measure.p = min(p_worse, p_better)
        if p_worse <= SIGNIFICANCE and _clearly_above(now, before, measure):
            measure.verdict = "worse"
            measure.culprits = causes.culprits(measure.name, group.runs, base.runs)
            measure.examples = causes.examples(measure.name, group.runs, measure.culprits)
        elif p_better <= SIGNIFICANCE and _clearly_above(before, now, measure):
            measure.verdict = "better"


def _clearly_above(value: float, other: float, measure: Measure) -> bool:
    return value >= _LEAST_RATIO * other and value - other > (_LEAST_POINTS if measure.unit == "share" else 0)
