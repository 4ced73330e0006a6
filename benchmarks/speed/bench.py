"""What every part shares: the options, a broker, and the table in which trials are repeated and compared."""

import asyncio
import contextlib
import functools
import statistics
import tempfile
import threading
from collections.abc import Callable, Collection, Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.speed.builds import Build
from benchmarks.speed.usage import START_LINE
from benchmarks.workloads import CORPUS
from deploy.stack import KafkaCluster

Figures = dict[str, float]
"""What one trial found, by the name of each measure."""
Trial = Callable[[Build], Figures | Coroutine[None, None, Figures]]


@dataclass
class Bench:
    directory: Path
    builds: Sequence[Build]
    """This tree, and then the commit to compare it with, if there is one."""
    repeats: int = 1
    scale: float = 1.0
    together: bool = False
    """The builds share one core, so that they alternate every few milliseconds and meet the same noise."""
    cleanup: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    headlines: list[list[str]] = field(default_factory=list)
    misses: list[str] = field(default_factory=list)
    _notes: dict[str, None] = field(default_factory=dict)

    def sized(self, count: int) -> int:
        return max(1, round(count * self.scale))

    @functools.cached_property
    def kafka(self) -> KafkaCluster:
        """Started when a part first needs it."""
        settings = {"log.segment.delete.delay.ms": 1000}
        cluster = KafkaCluster(self.directory / "kafka", properties=settings, heap="2g", quick_start=False)
        return self.cleanup.enter_context(cluster)

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.directory) as folder:
            yield Path(folder)

    def has_corpus(self, folder: str) -> bool:
        if not (found := (CORPUS / folder).is_dir()):
            self.note(f"There is no {CORPUS / folder}, so what needs it is left out.")
        return found

    def note(self, text: str) -> None:
        """Printed once, beneath the table."""
        self._notes[text] = None

    def miss(self, text: str) -> None:
        """The other parts still run, and then the benchmark fails."""
        self.misses.append(text)
        self.note(text)

    @contextlib.contextmanager
    def table(self, title: str) -> Iterator[None]:
        header = ["Load", "Measure", *(build.name for build in self.builds)]
        header += [f"Over {build.name}" for build in self.builds[1:]]
        print(f"\n## {title}\n")
        print_rows([header, ["---"] * len(header)])
        yield
        print("".join(f"\n{note}\n" for note in self._notes), end="", flush=True)
        self._notes.clear()

    def measure(self, load: str, trial: Trial, headlines: Collection[str] = (), needs: str = "") -> None:
        """Prints a row for each figure. The builds take turns to go first, and a ratio is of neighbours."""
        found: dict[Build, list[Figures]] = {build: [] for build in self.builds}
        able = [build for build in self.builds if not needs or build.offers(needs)]
        for build in found.keys() - able:
            self.note(f"{build.name} has no `driftline {needs}`, so there is nothing to compare.")
        for repeat in range(self.repeats):
            order = able[::-1] if repeat % 2 else able
            trials = _at_once(trial, order) if self.together else [_run(trial, build) for build in order]
            for build, figures in zip(order, trials, strict=True):
                found[build].append(figures)
        for name in dict.fromkeys(name for figures in found[self.builds[0]] for name in figures):
            ours, *others = ([each[name] for each in trials if name in each] for trials in found.values())
            ratios = ([a / b for a, b in zip(ours, theirs, strict=False) if b] for theirs in others)
            row = [load, name, *map(spread, (ours, *others, *ratios))]
            print_rows([row])
            if name in headlines:
                self.headlines.append(row)


def _run(trial: Trial, build: Build) -> Figures:
    figures = trial(build)
    return figures if isinstance(figures, dict) else asyncio.run(figures)


def _at_once(trial: Trial, builds: Sequence[Build]) -> list[Figures]:
    start_line = threading.Barrier(len(builds))

    def run(build: Build) -> Figures:
        START_LINE.set(start_line)
        try:
            return _run(trial, build)
        finally:
            start_line.abort()

    with ThreadPoolExecutor(len(builds)) as threads:
        return list(threads.map(run, builds))


def spread(values: Sequence[float]) -> str:
    """The median, and the range if there is one."""
    if not values:
        return ""
    median, least, most = map(_number, (statistics.median(values), min(values), max(values)))
    return median if least == most else f"{median} ({least} to {most})"


def print_rows(rows: Sequence[Sequence[str]]) -> None:
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 or value == int(value) else f"{value:#.3g}"
