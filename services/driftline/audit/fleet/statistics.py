"""Intervals and one-sided tests, from SciPy. Only this module needs the `fleet` extra."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from driftline.errors import MissingExtraError

try:
    import numpy as np
    from scipy import special, stats
except ImportError:
    raise MissingExtraError("comparing groups of runs", "fleet") from None

Values = np.ndarray[Any, np.dtype[np.float64]]

_TAIL = 0.025


class Estimate(NamedTuple):
    """With its 95 % interval."""

    value: float
    low: float
    high: float


class Chances(NamedTuple):
    """How likely chance alone is to put a group this far above its baseline, and this far below."""

    higher: float
    lower: float


def columns(rows: Sequence[Sequence[float]]) -> list[Values]:
    """Each without its NaNs."""
    return [column[~np.isnan(column)] for column in np.array(rows, dtype=float).T]


def share(count: int, runs: int) -> Estimate:
    """Clopper and Pearson's interval, which holds at 0 and for few runs."""
    low = special.betaincinv(count, runs - count + 1, _TAIL) if count else 0
    high = special.betaincinv(count + 1, runs - count, 1 - _TAIL) if count < runs else 1
    return Estimate(count / runs, float(low), float(high))


def mean(values: Values, most: float) -> Estimate:
    """Student's interval, kept between 0 and `most`."""
    value, runs = float(values.mean()), len(values)
    reach = (
        float(special.stdtrit(runs - 1, 1 - _TAIL) * values.std(ddof=1) / runs**0.5) if runs > 1 else value
    )
    return Estimate(value, max(0.0, value - reach), min(most, value + reach))


def compare_shares(count: int, runs: int, base_count: int, base_runs: int) -> Chances:
    """Fisher's exact test."""
    marked = count + base_count
    # The chance of this many or more here, and of that many or more there.
    tails = stats.hypergeom.sf([count - 1, base_count - 1], runs + base_runs, marked, [runs, base_runs])
    return Chances(*map(float, tails))


def compare_amounts(values: Values, baseline: Values) -> Chances:
    """The Mann-Whitney test, which goes by ranks, so that one runaway run decides nothing."""
    if min(values.min(), baseline.min()) == max(values.max(), baseline.max()):
        return Chances(1.0, 1.0)
    result = stats.mannwhitneyu(values, baseline, method="asymptotic")
    near = float(result.pvalue) / 2
    above = result.statistic > len(values) * len(baseline) / 2
    return Chances(near, 1 - near) if above else Chances(1 - near, near)


def holm(chances: Sequence[float]) -> list[float]:
    """Each chance, allowing for there being this many."""
    order = np.argsort(chances)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.array(chances)[order] * np.arange(len(order), 0, -1))
    return [min(1.0, float(each)) for each in adjusted]
