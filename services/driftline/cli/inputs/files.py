"""The files that a command was given, as one stream of turns."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from driftline.cli.inputs.tally import FileTally
from driftline.cli.output.progress import ReadingBar
from driftline.cli.output.terminal import warn
from driftline.errors import DriftlineError
from driftline.events.parsing import Arrival
from driftline.formats.folders import by_name, families, in_time_order, may_be_log, walk
from driftline.formats.found import Found
from driftline.formats.held_spans import HeldSpans
from driftline.formats.options import ReadOptions
from driftline.formats.reader import SPANS, FileReader
from driftline.formats.source import STDIN, Source, display_name

_DESCRIPTORS = ("/dev/stdin", "/dev/fd/")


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
        self._bar = ReadingBar(None)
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

    @property
    def has_pipe(self) -> bool:
        """A pipe can be read only once."""
        return any(
            path == STDIN or path.startswith(_DESCRIPTORS) or Path(path).is_fifo() for path in self.paths
        )

    @property
    def size(self) -> int:
        return sum(file.size for path in self.paths for file in _expand(path))

    def __iter__(self) -> Iterator[Arrival]:
        files = [file for path in self.paths for file in _expand(path)]
        by_path = {file.path: file for file in files}
        self._passes += 1
        self._bar = ReadingBar(sum(file.size for file in files) or None)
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
        self._bar.end_file(file.size)
        self._tally.count(notes, reader, file.named)

    def _before_read(self, file: _File, position: int | None) -> None:
        if position is not None:
            if not self._silent:
                self._bar.move(display_name(file.path), position)
        elif self._before_waiting is not None:
            self._before_waiting()


def _expand(path: str) -> list[_File]:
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
