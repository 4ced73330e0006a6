"""Calls and errors by tool or by model, so that one that is broken shows across many runs."""

from driftline.exporter.catalog import OVERFLOW, Metric
from driftline.exporter.samples import Samples
from driftline.observer.step import Step

MAX_NAMES = 20
# Kept for names that fail, since a broken tool may be the hundredth that a system uses.
MAX_FAILING_NAMES = 10


def tool_failed(step: Step) -> bool:
    activity, tool = step.reading.activity, step.turn.tool
    return tool is not None and (bool(tool.error) or (activity is not None and activity.failed))


class CallTally:
    def __init__(self, calls: Metric, errors: Metric) -> None:
        self._metrics = calls, errors
        self._counts: dict[str, list[int]] = {}

    def add(self, name: str, failed: bool) -> None:
        if (counts := self._counts.get(name)) is None:
            has_room = len(self._counts) - (OVERFLOW in self._counts) < MAX_NAMES + failed * MAX_FAILING_NAMES
            counts = self._counts.setdefault(name if has_room else OVERFLOW, [0, 0])
        counts[0] += 1
        counts[1] += failed

    def report(self, samples: Samples, system: str) -> None:
        for name, counts in self._counts.items():
            for metric, count in zip(self._metrics, counts, strict=True):
                samples.add(metric, count, system, name)
