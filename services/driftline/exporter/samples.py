"""Turns plain numbers into the Prometheus text format, by way of the catalogue."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from prometheus_client.metrics_core import Metric as Family
from prometheus_client.registry import Collector

from driftline.exporter.catalog import METRICS, Metric


class Distribution:
    """A histogram's counts. prometheus_client's own takes a lock, and five times as long, for each value."""

    __slots__ = ("bounds", "counts", "total")

    def __init__(self, metric: Metric) -> None:
        self.bounds = metric.buckets
        self.counts = [0] * (len(metric.buckets) + 1)
        self.total = 0.0

    def add(self, value: float) -> None:
        self.counts[bisect_left(self.bounds, value)] += 1
        self.total += value


class Samples(Collector):
    """One scrape. Values given under the same labels add up, so no series can appear twice."""

    def __init__(self) -> None:
        self._values: dict[str, dict[tuple[str, ...], float]] = defaultdict(dict)
        self._distributions: dict[str, dict[tuple[str, ...], Distribution]] = defaultdict(dict)

    def add(self, metric: Metric, value: float | None, *labels: str) -> None:
        """What was not measured has no sample."""
        if value is not None and math.isfinite(value):
            series = self._values[metric.name]
            series[labels] = series.get(labels, 0) + value

    def add_distribution(self, metric: Metric, distribution: Distribution, *labels: str) -> None:
        if any(distribution.counts):
            self._distributions[metric.name][labels] = distribution

    def collect(self) -> Iterator[Family]:
        for metric in METRICS:
            family = Family(metric.name.removesuffix("_total"), metric.help, metric.type)
            for labels, value in self._values[metric.name].items():
                family.add_sample(metric.name, dict(zip(metric.labels, labels, strict=True)), value)
            for labels, distribution in self._distributions[metric.name].items():
                _add_histogram(family, dict(zip(metric.labels, labels, strict=True)), distribution)
            if family.samples:
                yield family


def _add_histogram(family: Family, labels: dict[str, str], distribution: Distribution) -> None:
    bounds = [*map(str, distribution.bounds), "+Inf"]
    for bound, count in zip(bounds, accumulate(distribution.counts), strict=True):
        family.add_sample(f"{family.name}_bucket", labels | {"le": bound}, count)
    family.add_sample(f"{family.name}_count", labels, sum(distribution.counts))
    # A sum that can fall is no counter, and rate() would misread it.
    if distribution.bounds[0] >= 0 and math.isfinite(distribution.total):
        family.add_sample(f"{family.name}_sum", labels, distribution.total)
