"""One file that may grow, be rewritten whole, or give way to a new one of its name."""

import codecs
import hashlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import orjson

from driftline.cli.inputs.tally import MAX_SHOWN_PROBLEMS
from driftline.cli.output.terminal import warn
from driftline.events.parsing import DELIVERY_ID, Arrival, InvalidTurnError, load_json, validate_turn
from driftline.formats.cursor import MAX_RECORD_BYTES
from driftline.formats.found import Found
from driftline.formats.held_spans import HeldSpans
from driftline.formats.options import ReadOptions
from driftline.formats.problems import Problem
from driftline.formats.reader import FileReader
from driftline.formats.source import CHUNK_BYTES, Source

# So much of what has been read is compared, to tell a file that grew from one that was rewritten.
_COMPARED_BYTES = 4096


class Tail:
    """JSON Lines are read from where they were left. Anything else is read whole each time.

    A turn may so be given again, always with the same identity.
    """

    def __init__(self, path: Path, options: ReadOptions, *, named: bool) -> None:
        self._path = path
        self._options = options
        self._named = named
        self._spans = HeldSpans(options)
        self._said: set[str] = set()
        self._reader = self._new_reader()
        # Kept open, so that what is written just before a rotation is not lost.
        self._lines: BinaryIO | None = None
        self._offset, self._line = 0, 1
        self._first_line = self._last_read = self._chain = b""

    @property
    def is_log(self) -> bool:
        return self._reader.format is not None

    def read(self, *, up_to: int | None = None, settled: bool = False) -> Iterator[Found]:
        """`settled` says that no more is expected. Raises OSError or DriftlineError."""
        parts = (self._news(up_to, settled), self._rest(settled))
        return map(self._identified, itertools.chain(*parts))

    def close(self) -> None:
        if self._lines is not None:
            self._lines.close()
        self._lines = None

    def _news(self, up_to: int | None, settled: bool) -> Iterator[Found]:
        if self._lines is not None and self._has_only_grown(self._lines):
            yield from self._new_lines(self._lines, up_to, settled)
            if not self._path.exists() or os.path.samestat(os.fstat(self._lines.fileno()), self._path.stat()):
                return
        if not self._start_again(settled):
            return
        if self._lines is None:
            yield from self._reader.read(Source(str(self._path)), half_written=not settled)
        else:
            yield from self._new_lines(self._lines, up_to, settled)

    def _rest(self, settled: bool) -> Iterator[Found]:
        yield from self._reader.finish() if settled else self._reader.pause()
        yield from self._spans.turns(self._note)

    def _has_only_grown(self, file: BinaryIO) -> bool:
        start = os.pread(file.fileno(), len(self._first_line), 0)
        end = os.pread(file.fileno(), len(self._last_read), self._offset - len(self._last_read))
        return (start, end) == (self._first_line, self._last_read)

    def _start_again(self, settled: bool) -> bool:
        """False if it is too soon to say whether the file was rewritten or is a new one."""
        self.close()
        before, first = self._first_line, b""
        if not self._path.is_dir():
            self._lines = self._path.open("rb")
            first = self._lines.readline(MAX_RECORD_BYTES)
            if not (first.endswith(b"\n") and _is_object(first)):
                self.close()
                if self._reader.owner and not (settled or first.endswith(b"\n") or _is_object(first)):
                    return False
        self._offset, self._line = 0, 1
        self._first_line, self._last_read, self._chain = first[:_COMPARED_BYTES], b"", b""
        # After a rotation the session goes on, with the calls that it had open.
        if self._reader.owner is None or self._first_line == before or not before.startswith(b'{"'):
            self._reader = self._new_reader()
        return True

    def _new_lines(self, file: BinaryIO, up_to: int | None, settled: bool) -> Iterator[Found]:
        size = os.fstat(file.fileno()).st_size
        size = size if up_to is None else min(size, up_to)
        end = size if settled else _end_of_whole_lines(file, self._offset, size)
        yield from self._reader.read(self._chunks(file, end), self._line)

    def _chunks(self, file: BinaryIO, end: int) -> Iterator[bytes]:
        while chunk := os.pread(file.fileno(), max(min(CHUNK_BYTES, end - self._offset), 0), self._offset):
            self._offset += len(chunk)
            self._line += chunk.count(b"\n")
            self._last_read = (self._last_read + chunk[-_COMPARED_BYTES:])[-_COMPARED_BYTES:]
            yield chunk

    def _identified(self, found: Found) -> Found:
        """A turn with no number or id is known by all that its file has up to it."""
        turn = found.arrival.turn
        if turn.event_id is not None or turn.turn is not None:
            return found
        self._chain = hashlib.sha256(self._chain + content_of(found.arrival)).digest()
        named = orjson.loads(found.arrival.body) | {"event_id": f"{DELIVERY_ID}{self._chain.hex()[:24]}"}
        return Found(validate_turn(named), found.file, found.line)

    def _new_reader(self) -> FileReader:
        return FileReader(str(self._path), self._note, self._options, self._spans, growing=True)

    def _note(self, problem: Problem) -> None:
        if (
            (self._named or self.is_log)
            and len(self._said) < MAX_SHOWN_PROBLEMS
            and str(problem) not in self._said
        ):
            self._said.add(str(problem))
            warn(problem)


def content_of(arrival: Arrival) -> bytes:
    """Without what the command's options add, since they may differ after a restart."""
    fields = orjson.loads(arrival.body)
    return orjson.dumps({key: value for key, value in fields.items() if key not in ("tags", "system")})


def _end_of_whole_lines(file: BinaryIO, start: int, size: int) -> int:
    end = size
    while end > start:
        block = os.pread(file.fileno(), min(CHUNK_BYTES, end - start), max(end - CHUNK_BYTES, start))
        end -= len(block) - block.rfind(b"\n") - 1
        if b"\n" in block or not block:
            break
    # Some write each newline only with the next line.
    return (
        size
        if 0 < size - end <= MAX_RECORD_BYTES and _is_object(os.pread(file.fileno(), size - end, end))
        else end
    )


def _is_object(line: bytes) -> bool:
    try:
        return line.rstrip().endswith(b"}") and isinstance(
            load_json(line.removeprefix(codecs.BOM_UTF8)), dict
        )
    except InvalidTurnError:
        return False
