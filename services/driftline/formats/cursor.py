"""A position in a stream of JSON text, which holds no more of it than the value being read."""

import json
import re
from collections.abc import Iterator
from typing import Any

import orjson

from driftline.events.parsing import MAX_DEPTH, InvalidTurnError, has_long_integer, load_json
from driftline.formats.problems import DamageError

MAX_RECORD_BYTES = 64 * 1024 * 1024

_FIRST_WINDOW = 4096
# The longest token, such as an escaped surrogate pair, that the end of a window can cut in two.
_LONGEST_TOKEN = 12
# Between values, these mean nothing: commas, the marks of joined files, JSON sequences and DOS.
_FILLER = re.compile(rb"(?:[\s,\x1e\x1a]++|\xef\xbb\xbf)*+")
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
# Texts are matched too, so that what is inside them is passed over.
_TEXT_OR_LAST_COMMA = re.compile(rb'("(?:[^"\\]++|\\.?)*+"?)|,(?=\s*+[}\]])', re.DOTALL)
# It only finds where a value ends, so it builds no objects and converts no integers.
_measure = json.JSONDecoder(strict=False, object_pairs_hook=len, parse_int=len).raw_decode


class BrokenError(Exception):
    """The value at the cursor cannot be read. The cursor has not moved."""

    def __init__(self, reason: str, lines_down: int = 0, *, unfinished: bool = False) -> None:
        super().__init__(reason)
        self.lines_down = lines_down
        self.unfinished = unfinished
        """It was well formed until the size limit or the end of the file."""


class Cursor:
    def __init__(self, chunks: Iterator[bytes], first_line: int = 1) -> None:
        self.line = first_line - 1
        self.indent = 0
        """Of the line that the cursor is on."""
        self.guess: tuple[int, str] | None = None
        """The first line that was not UTF-8, and the encoding that it was read in."""
        self.damage: str | None = None
        """Why the text ended early."""
        self._chunks = chunks
        self._buffer = b"\n"
        self._at = 0
        self._dropped = -1

    @property
    def offset(self) -> int:
        return self._dropped + self._at

    def next_byte(self) -> bytes:
        """Moves to the next byte that means something, and returns it; empty at the end of the file."""
        in_margin = False
        while True:
            filler = _FILLER.match(self._buffer, self._at)
            assert filler is not None
            _, newline, margin = filler[0].rpartition(b"\n")
            if newline:
                in_margin, self.indent = True, 0
            if in_margin:
                self.indent += len(margin.replace(_BYTE_ORDER_MARK, b""))
            self.advance(filler.end() - self._at)
            rest = self._buffer[self._at : self._at + 3]
            if not _BYTE_ORDER_MARK.startswith(rest) or not self._fill(len(rest) + 1):
                return rest[:1]

    def advance(self, size: int) -> None:
        self.line += self._buffer.count(b"\n", self._at, self._at + size)
        self._at += size

    def peek(self, size: int) -> bytes:
        self._fill(size)
        return self._buffer[self._at : self._at + size]

    def line_ahead(self, size: int) -> bytes:
        """As much of it as has been read."""
        return self._buffer[self._at : self._at + size].partition(b"\n")[0]

    def whole_lines(self) -> Iterator[dict[str, Any]]:
        """The hot path: the buffered lines, for as long as each is one strict JSON object."""
        buffer, start, loads, step = self._buffer, self._at, orjson.loads, 0
        while (end := buffer.find(b"\n", start)) >= 0:
            line = buffer[start:end]
            if has_long_integer(line):
                return
            try:
                value = loads(line)
            except orjson.JSONDecodeError:
                return
            if type(value) is not dict:
                return
            self.line += step
            self._at, start, step = end, end + 1, 1
            yield value

    def take(self, limit: int | None = None) -> Any:
        """Reads one value in whatever encoding, past trailing commas. Raises BrokenError."""
        raw = self._next_value(limit or MAX_RECORD_BYTES)
        text: bytes | str = raw
        if not _is_utf8(raw):
            # Imported here because it is slow to load.
            import ftfy

            text, encoding = ftfy.guess_bytes(raw)
            if self.guess is None and not encoding.startswith("utf-8"):
                self.guess = self.line, encoding.removeprefix("sloppy-").title()
        try:
            value = load_json(text)
        except InvalidTurnError as error:
            raise BrokenError(str(error)) from None
        self.advance(len(raw))
        return value

    def skip_line(self) -> bytes:
        """Moves to the end of the line, however long. Returns its last byte that is not a space."""
        last = b""
        while True:
            end = self._buffer.find(b"\n", self._at)
            stop = len(self._buffer) if end < 0 else end
            last = self._buffer[self._at : stop].rstrip()[-1:] or last
            self._at = stop
            if end >= 0 or not self._fill(1):
                return last

    def _next_value(self, limit: int) -> bytes:
        size = min(_FIRST_WINDOW, limit)
        while True:
            window = self._buffer[self._at : self._at + size]
            try:
                value = _leading_value(window)
                if value[-1] in b'}]"' or len(value) + _LONGEST_TOKEN < len(window):
                    return value
                fault = None
            except RecursionError:
                raise BrokenError(f"JSON is nested more than {MAX_DEPTH} levels deep") from None
            except json.JSONDecodeError as error:
                if error.pos + _LONGEST_TOKEN < len(window) and not error.msg.startswith("Unterminated"):
                    raise _syntax_error(error) from None
                fault = error
            if len(window) >= limit:
                raise BrokenError(f"a record is larger than {limit // 2**20} MiB", unfinished=True)
            if len(window) == size:
                size = min(size * 4, limit)
            # A pipe is asked for no more than it has, until the value proves long.
            if not self._fill(len(window) + 1 if len(window) < _FIRST_WINDOW * 16 else size):
                if len(self._buffer) - self._at > len(window):
                    continue
                if fault is None:
                    return value
                raise _syntax_error(fault)

    def _fill(self, size: int) -> bool:
        """Whether that many bytes lie ahead."""
        have = len(self._buffer) - self._at
        if have >= size:
            return True
        parts = [self._buffer[self._at :]]
        try:
            while have < size and (chunk := next(self._chunks, None)) is not None:
                parts.append(chunk)
                have += len(chunk)
        except DamageError as error:
            self.damage = str(error)
        self._dropped += self._at
        self._buffer, self._at = b"".join(parts), 0
        return have >= size


def _is_utf8(raw: bytes) -> bool:
    try:
        raw.decode()
    except UnicodeDecodeError:
        return False
    return True


def _leading_value(window: bytes) -> bytes:
    """The first value, with a space for each comma that stands before a closing bracket."""
    try:
        # Latin-1 makes each character's index that of its byte.
        return window[: _measure(window.decode("latin-1"))[1]]
    except json.JSONDecodeError as error:
        if window[error.pos : error.pos + 1] not in (b",", b"}", b"]"):
            raise
    window = _TEXT_OR_LAST_COMMA.sub(lambda found: found[1] or b" ", window)
    return window[: _measure(window.decode("latin-1"))[1]]


def _syntax_error(error: json.JSONDecodeError) -> BrokenError:
    text = error.doc.rstrip()
    if error.pos >= len(text) or error.msg.startswith("Unterminated"):
        return BrokenError("not JSON: the record is cut off", text.count("\n"), unfinished=True)
    before = text[error.pos - error.colno + 1 : error.pos].encode("latin-1").decode("utf-8", "replace")
    reason = f"not JSON: {error.msg.removesuffix(' at')} at character {len(before) + 1}"
    return BrokenError(reason, error.lineno - 1)
