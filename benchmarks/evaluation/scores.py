"""Counts, their intervals, and the tables that show them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import sqrt
from statistics import NormalDist, median

from benchmarks.evaluation.cases import Case

_Z = NormalDist().inv_cdf(0.975)


@dataclass
class Share:
    hits: int = 0
    total: int = 0

    def add(self, hit: bool) -> None:
        self.hits += hit
        self.total += 1

    @property
    def rate(self) -> float:
        return self.hits / self.total

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95 %."""
        centre = self.hits + _Z**2 / 2
        reach = _Z * sqrt(self.hits * (1 - self.rate) + _Z**2 / 4)
        return max(0, centre - reach) / (self.total + _Z**2), (centre + reach) / (self.total + _Z**2)

    def __str__(self) -> str:
        if not self.total:
            return "-"
        low, high = self.interval
        return f"{self.hits}/{self.total}, {100 * self.rate:.1f} % ({100 * low:.1f} to {100 * high:.1f})"


@dataclass
class Score:
    found: Share = field(default_factory=Share)
    false_pages: Share = field(default_factory=Share)
    delays: list[float] = field(default_factory=list)
    """In cycles after the onset. An alarm before it is negative."""

    def add(self, case: Case, turn: int | None) -> None:
        if case.should_page is not None:
            (self.found if case.should_page else self.false_pages).add(turn is not None)
        if case.should_page and turn is not None and case.onset is not None:
            self.delays.append((turn - case.onset) / case.cycle)

    @property
    def cells(self) -> list[str]:
        return [str(self.found), str(self.false_pages), f"{median(self.delays):.1f}" if self.delays else "-"]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """In Markdown, with the columns lined up for a terminal."""
    lines = [header, *rows]
    widths = [max(len(line[column]) for line in lines) for column in range(len(header))]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
