"""The files that a command was given, as one stream of turns."""

import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from driftline.cli.options import option, option_group
from driftline.cli.terminal import console, printable, warn
from driftline.errors import DriftlineError
from driftline.events.parsing import Arrival
from driftline.events.turn import MAX_TAG_KEY_CHARS, MAX_TAG_VALUE_CHARS, MAX_TAGS, read_tags
from driftline.formats.problems import Problem
from driftline.formats.reader import Reader, ReadOptions
from driftline.formats.source import STDIN, display_name
from driftline.formats.spans.span import RunFrom

if TYPE_CHECKING:
    from rich.progress import Progress

MAX_SHOWN_PROBLEMS = 100
"""For each file. The rest are counted."""

_BAR_AFTER_S = 0.3
_RECORDED = re.compile(r"\.(json|jsonl|ndjson)(\.gz)?$", re.IGNORECASE)


def _read_options(
    system: Annotated[
        str | None,
        option(
            "--system",
            "The system of turns whose file names none. An audit shows only this system.",
            rich_help_panel="Files",
        ),
    ] = None,
    run_from: Annotated[
        RunFrom, option("--run-from", "What makes spans one run.", rich_help_panel="Files")
    ] = "trace",
    tag: Annotated[
        list[str] | None,
        option("--tag", "Tags the files' runs. Repeatable.", metavar="KEY=VALUE", rich_help_panel="Files"),
    ] = None,
) -> ReadOptions:
    if system is not None and not 1 <= len(system) <= 200:
        raise DriftlineError("--system takes a name of 1 to 200 characters")
    tags = {key: value for key, _, value in (each.partition("=") for each in tag or ())}
    if not all("=" in each for each in tag or ()) or tags != (read_tags(tags) or {}):
        limits = f"{MAX_TAG_KEY_CHARS} and {MAX_TAG_VALUE_CHARS} characters"
        raise DriftlineError(f"--tag takes KEY=VALUE, of at most {limits}, up to {MAX_TAGS} times")
    return ReadOptions(system, run_from, tags)


reading_options = option_group("reading", _read_options)
"""Decorates a command that has a parameter `reading: ReadOptions`."""


@dataclass(frozen=True)
class _File:
    path: str
    size: int = 0
    named: bool = True
    """False if it was found in a folder, where a file of another kind is no error."""


class InputFiles:
    """Raises DriftlineError for a path that is missing, before any turn, or that has no usable turn."""

    def __init__(
        self,
        paths: Sequence[str],
        options: ReadOptions | None = None,
        before_waiting: Callable[[], None] | None = None,
        *,
        silent: bool = False,
    ) -> None:
        """`before_waiting` is called before each read from a pipe, which may have nothing for a while."""
        self.problems = 0
        self.paths = paths
        self.options = options
        self._reader = Reader(self._note, options)
        self._silent = silent
        self._passes = 0
        self._before_waiting = before_waiting
        self._bar = _Bar(None)
        self._held: list[Problem] | None = None
        self._in_file = 0

    @property
    def place(self) -> str:
        """Where the latest turn came from."""
        return "{}:{}".format(*self._reader.place)

    def __iter__(self) -> Iterator[Arrival]:
        files = [file for path in self.paths for file in expand(path)]
        self._bar = _Bar(sum(file.size for file in files) or None)
        self._reader = Reader(self._note, self.options)
        self._passes += 1
        self.problems = 0
        found = False
        try:
            with self._reader as reader:
                for file in files:
                    self._bar.begin(file)
                    spans_before = reader.span_records
                    # Until a file proves usable its problems wait: one of the wrong kind needs only one line.
                    self._held, self._in_file = [], 0
                    turns = reader.read(file.path, self._before_read)
                    first = next(turns, None)
                    self._release_problems(file, first is not None or reader.span_records > spans_before)
                    if first is not None:
                        found = True
                        yield first
                        yield from turns
                    self._count_the_rest(display_name(file.path))
                for arrival in reader.finish():
                    found = True
                    yield arrival
                self._count_the_rest("spans")
        finally:
            self._bar.close()
        if files and not found:
            why = ": no span is a model call, a tool call or an agent" if reader.span_records else ""
            raise DriftlineError(f"{', '.join(map(display_name, self.paths))}: no usable turn{why}")

    def _before_read(self, position: int | None) -> None:
        if position is not None:
            if not self._silent:
                self._bar.move(position)
        elif self._before_waiting is not None:
            self._before_waiting()

    def _note(self, problem: Problem) -> None:
        self.problems += problem.skipped
        self._in_file += 1
        if self._in_file <= MAX_SHOWN_PROBLEMS:
            (self._warn if self._held is None else self._held.append)(problem)

    def _release_problems(self, file: _File, usable: bool) -> None:
        held, self._held = self._held or [], None
        if usable:
            for problem in held:
                self._warn(problem)
            return
        why = f"line {held[0].line}: {held[0].reason}" if held else "it has no turns, messages or spans"
        if self._in_file > 1:
            why += f" (and {self._in_file - 1:,} more)"
        self.problems -= self._in_file
        self._in_file = 0
        if file.named:
            raise DriftlineError(f"{display_name(file.path)}: no usable turn: {why}")
        self._warn(f"{file.path}: skipped: {why}")

    def _warn(self, message: object) -> None:
        if self._passes == 1 and not self._silent:
            warn(message)

    def _count_the_rest(self, name: str) -> None:
        if self._in_file > MAX_SHOWN_PROBLEMS:
            self._warn(f"{name}: {self._in_file - MAX_SHOWN_PROBLEMS:,} more problems are not shown")
        self._in_file = 0


def expand(path: str) -> list[_File]:
    if path == STDIN:
        return [_File(path)]
    try:
        if not (place := Path(path)).is_dir():
            return [_File(path, place.stat().st_size)]
        found = [
            file
            for file in place.rglob("*")
            if _RECORDED.search(file.name)
            and not any(part.startswith(".") for part in file.relative_to(place).parts)
            and file.is_file()
        ]
        files = [_File(str(file), file.stat().st_size, named=False) for file in sorted(found, key=_by_number)]
    except OSError as error:
        raise DriftlineError(f"{error.filename}: {error.strerror}") from None
    if not files:
        hint = "for an embedded log, use --data"
        raise DriftlineError(f"{path}: this folder has no .json, .jsonl or .ndjson file; {hint}")
    return files


def _by_number(file: Path) -> str:
    """Puts part-2 before part-10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), str(file))


class _Bar:
    """Appears on a terminal once reading has taken a moment."""

    def __init__(self, total: int | None) -> None:
        self._total = total
        self._due = time.monotonic() + _BAR_AFTER_S
        self._file = _File("")
        self._done = 0
        self._progress: Progress | None = None

    def begin(self, file: _File) -> None:
        self._done += self._file.size
        self._file = file

    def move(self, position: int) -> None:
        if self._progress is None:
            if time.monotonic() < self._due or not sys.stderr.isatty():
                return
            self._progress = self._start()
        name = printable(Path(display_name(self._file.path)).name)
        self._progress.update(self._progress.task_ids[0], completed=self._done + position, description=name)

    def close(self) -> None:
        if self._progress is not None:
            self._progress.stop()

    def _start(self) -> "Progress":
        from rich import progress

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.DownloadColumn(),
            progress.TimeRemainingColumn(),
            console=console(stderr=True),
            transient=True,
            # Rich would send redirected results to the terminal, along with the bar.
            redirect_stdout=sys.stdout.isatty(),
        )
        bar.add_task("", total=self._total)
        bar.start()
        return bar
