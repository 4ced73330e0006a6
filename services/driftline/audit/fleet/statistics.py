"""Intervals and one-sided tests. Only this module needs the `fleet` extra.

The tests give what `scipy.stats` does. That module would add a second and 50 MB to a server, and take ten
times as long over each of a page's thousands of tests.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from driftline.errors import MissingExtraError

try:
    import numpy as np
    from scipy import special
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


def columns(rows: Sequence[float], width: int) -> list[Values]:
    """Of rows that lie end to end. Each comes without its NaNs."""
    return [column[~np.isnan(column)] for column in np.asarray(rows).reshape(-1, width).T]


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
    here = np.arange(max(0, marked - base_runs), min(marked, runs) + 1)
    there = marked - here
    # In how many ways each split of the marked runs can come about, as a logarithm, but for a constant.
    ways = -special.gammaln(np.array([here, runs - here, there, base_runs - there]) + 1).sum(axis=0)
    weights = np.exp(ways - ways.max())
    return Chances(*(float(weights[tail].sum() / weights.sum()) for tail in (here >= count, here <= count)))


def compare_amounts(values: Values, baseline: Values) -> Chances:
    """The Mann-Whitney test, which goes by ranks, so that one runaway run decides nothing."""
    distinct, tied = np.unique(np.concatenate([values, baseline]), return_counts=True)
    if len(distinct) == 1:
        return Chances(1.0, 1.0)
    runs, pairs = len(values) + len(baseline), len(values) * len(baseline)
    ranks = np.cumsum(tied) - (tied - 1) / 2
    excess = ranks[np.searchsorted(distinct, values)].sum() - len(values) * (runs + 1) / 2
    variance = pairs / 12 * (runs + 1 - (tied**3.0 - tied).sum() / (runs * (runs - 1)))
    near = min(0.5, float(special.ndtr((0.5 - abs(excess)) / variance**0.5)))
    return Chances(near, 1 - near) if excess > 0 else Chances(1 - near, near)


def holm(chances: Sequence[float]) -> list[float]:
    """Each chance, allowing for there being this many."""
    order = np.argsort(chances)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.array(chances)[order] * np.arange(len(order), 0, -1))
    return list(map(float, np.minimum(adjusted, 1.0)))
