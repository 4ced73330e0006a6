"""The spans of any number of files, whose turns can be made only when all are known."""

from collections.abc import Iterator

from driftline.events.parsing import InvalidTurnError
from driftline.formats.found import Found
from driftline.formats.logs.base import Json
from driftline.formats.options import ReadOptions
from driftline.formats.problems import OnProblem, Problem
from driftline.formats.spans.spool import Place, SpanStore


class HeldSpans:
    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._store: SpanStore | None = None

    def add(self, resources: list[Json], place: Place) -> None:
        self._store = self._store or SpanStore()
        self._store.add(resources, place)

    def turns(self, on_problem: OnProblem) -> Iterator[Found]:
        for turn, place in self._store.turns(self._options.run_from, on_problem) if self._store else ():
            try:
                yield Found(self._options.arrival(turn), *place)
            except InvalidTurnError as error:
                on_problem(Problem(*place, str(error)))
        self.close()

    def close(self) -> None:
        if self._store is not None:
            self._store.close()
        self._store = None
