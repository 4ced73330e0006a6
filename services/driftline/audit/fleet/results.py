"""What a comparison gives: the lines of `fleet --format json`, and the explorer's fleet page."""

from typing import Literal

import msgspec

Verdict = Literal["worse", "better", "no clear change", "too few runs", "baseline", "not compared"]


class Culprit(msgspec.Struct):
    """A tool or an agent that has more of a measure than in the baseline. Both values are for each run."""

    role: Literal["tool", "agent"]
    name: str
    value: float
    baseline: float


class Measure(msgspec.Struct):
    name: str
    title: str
    unit: Literal["share", "mean"]
    runs: int
    """Those in which it was measured."""
    value: float
    low: float
    high: float
    """With `low`, the 95 % interval."""
    baseline: float | None = None
    verdict: Verdict = "not compared"
    p: float | None = None
    """The chance of a difference this large between equal groups, allowing for all the measures tested."""
    culprits: list[Culprit] = []
    examples: list[str] = []
    """Runs to read, for a regression."""


class Comparison(msgspec.Struct):
    system: str
    group: str | None
    """None for the runs that lack the key. They are never judged."""
    runs: int
    baseline: str | None
    started_at: float | None
    verdict: Verdict = "not compared"
    regressed: list[str] = []
    measures: list[Measure] = []
