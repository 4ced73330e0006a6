"""The files that a command was given, as one stream of turns."""

import contextlib
import functools
import itertools
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from driftline.cli.file_tally import FileTally
from driftline.cli.options import option, option_group
from driftline.cli.terminal import console, printable, warn
from driftline.errors import DriftlineError
from driftline.events.parsing import Arrival
from driftline.events.turn import MAX_TAG_KEY_CHARS, MAX_TAG_VALUE_CHARS, MAX_TAGS, read_tags
from driftline.formats.folders import by_name, families, in_time_order, may_be_log, walk
from driftline.formats.found import Found
from driftline.formats.held_spans import HeldSpans
from driftline.formats.options import ReadOptions
from driftline.formats.reader import SPANS, FileReader
from driftline.formats.source import STDIN, Source, display_name
from driftline.formats.spans.span import RunFrom

if TYPE_CHECKING:
    from rich.progress import Progress

_BAR_AFTER_S = 0.3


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
        option(
            "--tag",
            "Tags the files' runs, or selects a log's. Repeatable.",
            metavar="KEY=VALUE",
            rich_help_panel="Files",
        ),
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
        self.paths = paths
        self.options = options or ReadOptions()
        self.family = 0
        """Counts the files that have been begun, taking those that are read together as one."""
        self._silent = silent
        self._passes = 0
        self._before_waiting = before_waiting
        self._bar = _Bar(None)
        self._tally = FileTally(warn)
        self._latest: Found | None = None

    @property
    def problems(self) -> int:
        """The records and the files that could not be read."""
        return self._tally.problems

    @property
    def place(self) -> str:
        """Where the latest turn came from."""
        return "" if self._latest is None else self._latest.place

    def __iter__(self) -> Iterator[Arrival]:
        files = [file for path in self.paths for file in expand(path)]
        by_path = {file.path: file for file in files}
        self._passes += 1
        self._bar = _Bar(sum(file.size for file in files) or None)
        self._tally = tally = FileTally(warn if self._passes == 1 and not self._silent else lambda _: None)
        self._latest = None
        with contextlib.closing(HeldSpans(self.options)) as spans, contextlib.closing(self._bar):
            streams = (
                in_time_order([self._read(by_path[path], spans) for path in family])
                for family in families(file.path for file in files)
            )
            of_spans = tally.notes("spans", shown=True)
            for family, stream in enumerate(itertools.chain(streams, [spans.turns(of_spans.add)])):
                self.family = family
                for found in stream:
                    self._latest = found
                    yield found.arrival
            of_spans.close()
        tally.report(in_folder=not all(file.named for file in files))
        if files and self._latest is None:
            why = ": no span is a model call, a tool call or an agent" if tally.read[SPANS] else ""
            if not tally.read and not any(file.named for file in files):
                why = ": it has no log of a known format; for an embedded log, use --data"
            raise DriftlineError(f"{', '.join(map(display_name, self.paths))}: no usable turn{why}")

    def _read(self, file: _File, spans: HeldSpans) -> Iterator[Found]:
        # Until a file proves usable its problems wait: one of the wrong kind needs only one line.
        notes = self._tally.notes(display_name(file.path), shown=False)
        reader = FileReader(file.path, notes.add, self.options, spans)
        try:
            if file.named or may_be_log(Path(file.path)):
                source = Source(file.path, functools.partial(self._before_read, file))
                turns = itertools.chain(reader.read(source), reader.finish())
                if (first := next(turns, None)) is not None or reader.format == SPANS:
                    notes.show()
                if first is not None:
                    yield first
                    yield from turns
        except (DriftlineError, OSError) as error:
            if file.named or notes.shown:
                raise DriftlineError(str(error)) from None
            notes.refusal = str(error).removeprefix(f"{file.path}: ")
        self._bar.end(file)
        self._tally.count(notes, reader, file.named)

    def _before_read(self, file: _File, position: int | None) -> None:
        if position is not None:
            if not self._silent:
                self._bar.move(file, position)
        elif self._before_waiting is not None:
            self._before_waiting()


def expand(path: str) -> list[_File]:
    if path == STDIN:
        return [_File(path)]
    try:
        if not (place := Path(path)).is_dir():
            return [_File(path, place.stat().st_size)]
        # A folder that cannot be listed is kept, to be reported as a file that cannot be read is.
        closed: list[Path] = []
        found = sorted(walk(place, lambda error: closed.append(Path(error.filename))) + closed, key=by_name)
        files = [_File(str(file), file.stat().st_size, named=False) for file in found]
    except OSError as error:
        raise DriftlineError(f"{error.filename}: {error.strerror}") from None
    if not files:
        raise DriftlineError(f"{path}: this folder has no files")
    return files


class _Bar:
    """Appears on a terminal once reading has taken a moment."""

    def __init__(self, total: int | None) -> None:
        self._total = total
        self._due = time.monotonic() + _BAR_AFTER_S
        self._done = 0
        self._progress: Progress | None = None

    def end(self, file: _File) -> None:
        self._done += file.size

    def move(self, file: _File, position: int) -> None:
        if self._progress is None:
            if time.monotonic() < self._due or not sys.stderr.isatty():
                return
            self._progress = self._start()
        name = printable(Path(display_name(file.path)).name)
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
