"""Splits a file or a request into JSON records: lines, an array's items or whole documents, in any mixture.

A streaming parser such as ijson would give no line numbers, and could not go on after a broken record.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

from driftline.formats.cursor import BrokenError, Cursor
from driftline.formats.problems import OnProblem, Problem

ENVELOPES = ("turns", "data", "records", "items", "results", "rows", "events", "runs")
"""Keys under which an API or an export puts its list of records."""

# A document larger than this is read piece by piece, if its shape allows.
SPLIT_ABOVE_BYTES = 1024 * 1024

# For each key that can be split, the keys that can be split inside it.
_Shape = dict[str, "_Shape"]
_SCOPES: _Shape = {"scopeSpans": {"spans": {}}, "instrumentationLibrarySpans": {"spans": {}}}
_SPANS: _Shape = {"resourceSpans": _SCOPES, "batches": _SCOPES}
_DOCUMENT: _Shape = {**_SPANS, "trace": _SPANS, "result": _SPANS, **{key: {} for key in ENVELOPES}}
_SPLITTABLE = re.compile(
    rb'\{(?:(?!"agent")[^\[\]{}])*?(?:"(?:trace|result)"\s*:\s*\{\s*)?"(?:%b)"\s*:\s*\['
    % "|".join([*_SPANS, *ENVELOPES]).encode()
)
_ARRAY_OF_RECORDS = re.compile(rb"\[\s*[\n\[{]")
_FENCE = re.compile(rb"```\w*[ \r]*(\n|$)")
_RECORD_LIKE = re.compile(rb'^\[*\{|"\s*:')
_MAX_MEMBERS = 64


class Scanner:
    """An iterable of records. Its attributes say where the latest one lies."""

    def __init__(
        self,
        chunks: Iterable[bytes],
        name: str,
        on_problem: OnProblem,
        *,
        split: bool = True,
        first_line: int = 1,
    ) -> None:
        """Without `split`, a long or cut-off document is never read piece by piece."""
        self.item = 0
        """Counts from 1 inside an array, and is 0 outside."""
        self.arrays = 0
        """How many arrays have begun."""
        self.skipped = slice(0)
        """The bytes of the latest broken record."""
        self._name = name
        self._split = split
        self._on_problem = on_problem
        self._cursor = Cursor(iter(chunks), first_line)
        self._array_line: int | None = None
        self._start_line: int | None = None
        self._lost_track = False

    @property
    def line(self) -> int:
        return self._start_line or self._cursor.line

    def report(
        self, reason: str, line: int | None = None, *, lost: bool | Literal["rest"] = False, head: bytes = b""
    ) -> None:
        item = f"item {self.item}: " if self.item else ""
        self._on_problem(Problem(self._name, line or self.line, item + reason, lost=lost, head=head))

    def __iter__(self) -> Iterator[Any]:
        cursor = self._cursor
        while byte := cursor.next_byte():
            if self._array_line is None and byte == b"{":
                self._start_line = None
                record = None
                for record in cursor.whole_lines():
                    yield record
                if record is not None:
                    continue
            self._start_line = cursor.line
            if byte == b"`" and _FENCE.match(cursor.peek(16)):
                cursor.skip_line()
                continue
            if self._passes_bracket(byte):
                continue
            indent = cursor.indent
            try:
                yield from self._record(byte)
            except BrokenError as error:
                self._recover(error, indent)
        self._finish()

    def _passes_bracket(self, byte: bytes) -> bool:
        cursor = self._cursor
        if byte == b"]" and (self._array_line is not None or self._lost_track):
            self._array_line, self.item = None, 0
        elif byte == b"[" and self._array_line is None and _ARRAY_OF_RECORDS.match(cursor.peek(16)):
            self._array_line = cursor.line
            self.arrays += 1
            cursor.indent += 1
        else:
            return False
        cursor.advance(1)
        return True

    def _record(self, byte: bytes) -> Iterator[Any]:
        if self._array_line is not None:
            self.item += 1
        elif byte not in b"{[":
            raise BrokenError("not JSON: a record starts with { or [")
        try:
            record = self._cursor.take(SPLIT_ABOVE_BYTES)
        except BrokenError as error:
            if not error.unfinished:
                raise
            if self._split and _SPLITTABLE.match(self._cursor.peek(4096)):
                yield from self._pieces(_DOCUMENT, lambda piece: piece)
                return
            record = self._cursor.take()
        yield record

    def _pieces(self, shape: _Shape, wrap: Callable[[Any], Any]) -> Iterator[Any]:
        """Reads a long or cut-off object as many short ones, each with one item of its list."""
        cursor = self._cursor
        cursor.advance(1)
        head: dict[str, Any] = {}
        lists: dict[str, Any] = {}
        while cursor.next_byte() != b"}":
            key = cursor.take()
            if not isinstance(key, str) or cursor.next_byte() != b":":
                raise BrokenError("not JSON: expected a key and a colon", unfinished=True)
            cursor.advance(1)
            opener = cursor.next_byte()
            if key in shape and opener == b"{" and shape[key] is _SPANS:
                yield from self._pieces(_SPANS, wrap)
            elif key in _SCOPES and "resource" not in head:
                # These spans cannot leave before their resource, which names the service, is known.
                lists[key] = cursor.take()
            elif key in shape and opener == b"[":
                yield from self._items(shape[key], _wrapper(wrap, head, key))
            elif len(head) < _MAX_MEMBERS:
                head[key] = cursor.take()
            else:
                cursor.take()
        cursor.advance(1)
        if lists:
            yield wrap(head | lists)

    def _items(self, shape: _Shape, wrap: Callable[[Any], Any]) -> Iterator[Any]:
        cursor = self._cursor
        cursor.advance(1)
        while (byte := cursor.next_byte()) != b"]":
            self._start_line = cursor.line
            if shape and byte == b"{":
                yield from self._pieces(shape, wrap)
            else:
                yield wrap(cursor.take())
        cursor.advance(1)

    def _recover(self, error: BrokenError, indent: int) -> None:
        """Skips the broken record: its line, and the lines that continue it if it was laid out on several."""
        cursor = self._cursor
        first = last = cursor.line
        start, head = cursor.offset, cursor.line_ahead(4096)
        if cursor.skip_line() in (b"{", b"[", b",", b":"):
            while (byte := cursor.next_byte()) and (
                cursor.indent > indent or (cursor.indent == indent and byte in b'"}')
            ):
                last = cursor.line
                cursor.skip_line()
        self.skipped = slice(start, cursor.offset)
        if last > first:
            reason, line = (
                f"{error}; lines {first} to {last} are skipped",
                min(first + error.lines_down, last),
            )
        else:
            # A fault found on a later line means that this one stops short.
            reason, line = "not JSON: the record is cut off" if error.lines_down else str(error), first
        # Prose between records, such as a program's own logging, was never a turn.
        self.report(reason, line, lost=_RECORD_LIKE.search(head) is not None, head=head)
        self._lost_track = True
        if self._array_line == first or (error.unfinished and not cursor.next_byte()):
            self._array_line, self.item = None, 0

    def _finish(self) -> None:
        self.item, self.skipped, cursor = 0, slice(0), self._cursor
        if cursor.damage:
            self.report(cursor.damage, cursor.line, lost="rest")
        elif self._array_line is not None:
            self.report(
                f"the array that starts on line {self._array_line} is cut off", cursor.line, lost="rest"
            )
        if cursor.guess is not None:
            line, encoding = cursor.guess
            remark = f"text that is not UTF-8 was read as {encoding}; if that is wrong, save it as UTF-8"
            self._on_problem(Problem(self._name, line, remark, skipped=False))


def _wrapper(outer: Callable[[Any], Any], head: dict[str, Any], key: str) -> Callable[[Any], Any]:
    return lambda item: outer({**head, key: [item]})
