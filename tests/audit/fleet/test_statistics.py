from random import Random

import numpy as np
import pytest
from scipy import stats

from driftline.audit.fleet.statistics import compare_amounts, compare_shares

SIZES = (10, 11, 300, 20_000)


def test_shares_are_compared_as_scipy_does():
    chance = Random(1)
    for _ in range(100):
        runs, base_runs = chance.choices(SIZES, k=2)
        share = chance.choice([0, 0.01, 0.5, 1])
        count = min(runs, round(share * runs) + chance.randrange(9))
        base_count = max(0, round(share * base_runs) - chance.randrange(3))
        table = [[count, runs - count], [base_count, base_runs - base_count]]
        expected = [stats.fisher_exact(table, alternative=side).pvalue for side in ("greater", "less")]
        assert list(compare_shares(count, runs, base_count, base_runs)) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("distinct", [2, 30, 10**9])
def test_amounts_are_compared_as_scipy_does(distinct):
    chance = np.random.default_rng(1)
    for _ in range(30):
        values, baseline = (chance.integers(distinct, size=size) * 1.0 for size in chance.choice(SIZES, 2))
        values *= chance.choice([0.9, 1, 1.1])
        result = stats.mannwhitneyu(values, baseline, method="asymptotic")
        higher, lower = compare_amounts(values, baseline)
        above = result.statistic > len(values) * len(baseline) / 2
        assert (higher if above else lower, higher + lower) == pytest.approx((result.pvalue / 2, 1), rel=1e-6)
