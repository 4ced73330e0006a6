"""The files that a command was given, as one stream of turns."""

from collections.abc import Iterator, Sequence

from driftline.audit.readers import Problem, read_turns
from driftline.cli.terminal import warn
from driftline.errors import DriftlineError
from driftline.events.parsing import Arrival


class InputFiles:
    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = paths
        self.problems = 0
        self.place = ""

    def __iter__(self) -> Iterator[Arrival]:
        for path in self._paths:
            self.place, found = path, False
            for arrival in read_turns(path, self._report):
                found = True
                yield arrival
            if not found:
                raise DriftlineError(f"{path}: no usable turn")

    def _report(self, problem: Problem) -> None:
        self.problems += 1
        warn(problem)
