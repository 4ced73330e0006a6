"""What a command says about its files: how many of each format it read, and what it could not."""

import os
from collections import Counter
from collections.abc import Callable

from driftline.cli.output.terminal import count, first_few
from driftline.errors import DriftlineError
from driftline.formats.folders import JSON_SUFFIX
from driftline.formats.problems import Problem
from driftline.formats.reader import FileReader

MAX_SHOWN_PROBLEMS = 100
"""For each file. The rest are counted."""

_MAX_NAMED = 5

Say = Callable[[object], None]


class FileNotes:
    """One file's problems."""

    def __init__(self, name: str, tally: "FileTally", shown: bool) -> None:
        self.name = name
        self.shown = shown
        self.refusal: str | None = None
        """Why it could not be opened as JSON at all."""
        self.held: list[Problem] = []
        self.total = self.skipped = 0
        self._tally = tally

    def add(self, problem: Problem) -> None:
        self.total += 1
        self.skipped += problem.skipped
        if self.total <= MAX_SHOWN_PROBLEMS:
            (self._tally.say if self.shown else self.held.append)(problem)

    def show(self) -> None:
        self.shown = True
        while self.held:
            self._tally.say(self.held.pop(0))

    def close(self) -> None:
        self._tally.problems += self.skipped
        if self.total > MAX_SHOWN_PROBLEMS:
            self._tally.say(f"{self.name}: {self.total - MAX_SHOWN_PROBLEMS:,} more problems are not shown")

    def why_unusable(self, kind: str | None) -> str:
        looks = f"it looks like {kind}, but " if kind else ""
        if not self.held:
            return looks + (self.refusal or "it has no turns, messages or spans")
        rest = f" (and {self.total - 1:,} more)" if self.total > 1 else ""
        return f"{looks}line {self.held[0].line}: {self.held[0].reason}{rest}"


class FileTally:
    def __init__(self, say: Say) -> None:
        self.say = say
        self.problems = 0
        self.read = Counter[str]()
        self._skipped = Counter[str]()
        self._named = 0
        self._unknown = Counter[str]()

    def notes(self, name: str, *, shown: bool) -> FileNotes:
        return FileNotes(name, self, shown)

    def count(self, notes: FileNotes, reader: FileReader, named: bool) -> None:
        """Raises DriftlineError for a file that was asked for by name and is of no use."""
        self._unknown += reader.unknown
        kind = reader.format
        if notes.shown:
            self.read[kind or "turns"] += 1
            notes.close()
        elif kind and not notes.skipped and not reader.unknown:
            self._skipped[f"{kind} with no turn yet"] += 1
        elif named:
            raise DriftlineError(f"{notes.name}: no usable turn: {notes.why_unusable(kind)}")
        else:
            self._pass_over(notes, kind)

    def report(self, *, in_folder: bool) -> None:
        if self._unknown:
            self.say(
                f"skipped {count(self._unknown.total(), 'line')} of unknown types: {_listed(self._unknown)}"
            )
        if in_folder:
            skipped = (
                f"; skipped {self._skipped.total():,}: {_listed(self._skipped)}" if self._skipped else ""
            )
            kinds = f": {_listed(self.read)}" if self.read else ""
            self.say(f"read {count(self.read.total(), 'file')}{kinds}{skipped}")

    def _pass_over(self, notes: FileNotes, kind: str | None) -> None:
        as_json = JSON_SUFFIX.search(notes.name) is not None
        broken = as_json and (notes.refusal or any(problem.lost for problem in notes.held))
        if (kind and notes.skipped) or broken or not os.access(notes.name, os.R_OK):
            self.problems += 1
            self._skipped[f"unreadable {kind or 'JSON'}"] += 1
        else:
            self._skipped["other JSON" if notes.held and as_json else "not a log"] += 1
            self._named += as_json
            if not as_json or self._named > _MAX_NAMED:
                return
        self.say(f"{notes.name}: skipped: {notes.why_unusable(kind)}")


def _listed(counts: Counter[str]) -> str:
    return first_few([f"{number:,} {name[:60]}" for name, number in counts.most_common()], 20)
