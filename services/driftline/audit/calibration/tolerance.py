"""Upper limits on several signals that a new run, like those seen, exceeds no more often than a set rate.

Each cut takes one signal's largest remaining value as its limit, and sets that run aside. Whatever the
signals' distribution and dependence, k cuts among n runs leave out a new run with probability at most
k / (n + 1). These are Tukey's statistically equivalent blocks, a conformal method.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from statistics import fmean

Peaks = Mapping[str, float]
"""One run's highest value of each signal that it measured."""

_SLACK = 1e-9


def runs_needed(signals: int, rate: float) -> int:
    """The fewest runs that allow one cut for each signal."""
    return math.ceil(signals / rate - _SLACK) - 1


def fit_limits(runs: Sequence[Peaks], signals: Sequence[str], rate: float) -> dict[str, float]:
    """Each of `signals` is in at least one run. With too few runs the limits are estimates."""
    if len(runs) < runs_needed(len(signals), rate):
        excess = len(signals) / (rate * (len(runs) + 1))
        return {name: _extrapolate([run[name] for run in runs if name in run], excess) for name in signals}

    ranked = {
        name: iter(sorted(((run[name], i) for i, run in enumerate(runs) if name in run), key=lambda p: -p[0]))
        for name in signals
    }
    limits = {name: max(run[name] for run in runs if name in run) for name in signals}
    set_aside: set[int] = set()
    for name in itertools.islice(itertools.cycle(signals), math.floor(rate * (len(runs) + 1) + _SLACK)):
        for value, index in ranked[name]:
            if index not in set_aside:
                set_aside.add(index)
                limits[name] = value
                break
    return limits


def _extrapolate(values: list[float], excess: float) -> float:
    """Goes past the largest value until an exponential tail would be `excess` times rarer."""
    values = sorted(values, reverse=True)
    tail = values[: max(2, len(values) // 4) + 1]
    scale = fmean(value - tail[-1] for value in tail[:-1]) if len(tail) > 1 else 0.0
    return values[0] + scale * math.log(excess)
