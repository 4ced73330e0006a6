"""Tells each run of a file that a record of it could not be read, so that it is not judged as whole."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from driftline.events.parsing import InvalidTurnError, load_json
from driftline.events.turn import Turn
from driftline.formats.logs.base import Json, OpenFile
from driftline.formats.problems import Problem
from driftline.formats.values import first_label

_RUN_ID = re.compile(rb'"run_id"\s*:\s*("(?:[^"\\]|\\.)+")')
_MAX_OPEN_RUNS = 100_000


class _Loss(NamedTuple):
    run_id: str | None
    line: int
    rejected: bool = False


class Losses:
    def __init__(self, file: OpenFile) -> None:
        self.untold = Counter[_Loss]()
        self._file = file
        self._open_runs: dict[str, str] = {}
        """The system of each."""

    def note_turn(self, turn: Turn) -> None:
        run_id = self._file.run_id = turn.run_id
        if turn.final or turn.end_of_run:
            self._open_runs.pop(run_id, None)
        elif run_id not in self._open_runs and len(self._open_runs) < _MAX_OPEN_RUNS:
            self._open_runs[run_id] = turn.system

    def note_rejected(self, turn: Json, line: int) -> None:
        self.untold[_Loss(first_label(turn, "run_id") or self._file.run_id, line, rejected=True)] += 1

    def note_problem(self, problem: Problem) -> None:
        if problem.lost == "rest":
            self.untold.update(_Loss(run_id, problem.line) for run_id in self._open_runs)
        elif problem.lost:
            self.untold[_Loss(_run_named_in(problem.head) or self._file.run_id, problem.line)] += 1

    def notices(self) -> Iterator[tuple[Json, int]]:
        """Each with its line. What was lost before any run began is the first one's."""
        if (latest := self._file.run_id) is None:
            return
        lost, self.untold = self.untold, Counter()
        for (run_id, line, rejected), count in lost.items():
            notice = {
                "run_id": run_id or latest,
                "agent": "driftline",
                "lost_turns": count,
                "rejected": rejected,
                "event_id": f"lost:{self._file.new_run_id()[-10:]}:{line}:{rejected:d}",
            }
            if system := self._open_runs.get(run_id or latest):
                notice["system"] = system
            yield notice, line


def _run_named_in(head: bytes) -> str | None:
    with suppress(InvalidTurnError):
        return str(load_json(named[1])) if (named := _RUN_ID.search(head)) else None
    return None
