"""Tells each record's format from its content, and gives the turns that it holds."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from driftline.events.parsing import Arrival, InvalidTurnError, validate_turn
from driftline.formats.found import Found
from driftline.formats.held_spans import HeldSpans
from driftline.formats.logs.base import Held, Json, LogFormat, OpenFile
from driftline.formats.logs.chats import Chats, is_conversation
from driftline.formats.logs.known import FORMATS
from driftline.formats.logs.turns import Turns
from driftline.formats.losses import Losses
from driftline.formats.options import ReadOptions
from driftline.formats.problems import OnProblem, Problem, UnreadableError
from driftline.formats.scanner import ENVELOPES, Scanner
from driftline.formats.source import display_name
from driftline.formats.spans.exports import resource_spans_in

SPANS = "span exports"

_UNKNOWN = "not a turn (an object with run_id and agent), a known log, a chat transcript or a span export"
_MAX_WRAPPING = 3
_MAX_EARLY_LINES = 100
_MAX_REMARKS = 100


class FileReader:
    """Call `read` with a file's text, or with each new stretch of it, and `finish` when no more will come."""

    def __init__(
        self,
        path: str,
        on_problem: OnProblem,
        options: ReadOptions,
        spans: HeldSpans,
        *,
        growing: bool = False,
    ) -> None:
        self.name = display_name(path)
        self.format: str | None = None
        """That of the first record that had one."""
        self.owner: LogFormat | None = None
        """The format that takes lines of any type."""
        self._on_problem = on_problem
        self._options = options
        self._spans = spans
        self._file = OpenFile(Path(self.name).absolute(), Scanner([], "", on_problem), growing, options.wants)
        self._logs: dict[type[LogFormat], LogFormat] = {}
        self._early: list[tuple[Any, Problem]] = []
        self._losses = Losses(self._file)
        self._remarks: set[str] = set()
        self._half_written = False

    def read(
        self, chunks: Iterable[bytes], first_line: int = 1, *, half_written: bool = False
    ) -> Iterator[Found]:
        """With `half_written`, a record that is cut off is no problem."""
        self._half_written = half_written
        scanner = self._file.scanner = Scanner(chunks, self.name, self._note, first_line=first_line)
        losses, options = self._losses, self._options
        validate = options.arrival if options.system or options.tags else validate_turn
        for record in scanner:
            # Most records are plain turns, which are worth the shortest path.
            plain = self.format == Turns.name and type(record) is dict and "turn_index" not in record
            if plain and not losses.untold:
                try:
                    arrival = validate(record)
                except InvalidTurnError:
                    pass
                else:
                    yield self._found(arrival, scanner.line)
                    continue
            yield from self._record(record, "", 0)
            if losses.untold:
                yield from self._notices()
        yield from self._notices()

    def pause(self) -> Iterator[Found]:
        for log in self._logs.values():
            yield from self._validated(log.pause())
        yield from self._notices()

    def finish(self) -> Iterator[Found]:
        self._report_early_lines()
        for log in self._logs.values():
            yield from self._validated(log.finish())
        yield from self._notices()

    @property
    def unknown(self) -> Counter[str]:
        return self._file.unknown

    def _record(self, record: Any, within: str, depth: int) -> Iterator[Found]:
        file = self._file
        file.within = within
        if isinstance(record, list) and is_conversation(record) and not self._is_log(record[0]):
            record = {"messages": record}
        try:
            if isinstance(record, dict) and (log := self._log_of(record)):
                yield from self._validated(log.turns(record))
            elif isinstance(record, dict) and (resources := resource_spans_in(record)) is not None:
                self.format = self.format or SPANS
                self._spans.add(resources, (self.name, file.scanner.line))
            else:
                items = _items_in(record, depth)
                for number, item in enumerate(items, 1):
                    yield from self._record(
                        item, f"{within}item {number}: " if len(items) > 1 else within, depth + 1
                    )
        except InvalidTurnError as error:
            self._reject(record, f"{within}{error}", None)
        except UnreadableError as error:
            typed = isinstance(record, dict) and "type" in record
            known = not str(error).startswith(_UNKNOWN)
            # A newer version of a tool may begin its log with lines of a type that is not known yet.
            if not known and self.format is None and typed and len(self._early) < _MAX_EARLY_LINES:
                self._early.append(
                    (record["type"], Problem(self.name, file.scanner.line, f"{within}{error}"))
                )
            else:
                self._report_early_lines()
                file.report(str(error), lost=known)

    @staticmethod
    def _is_log(record: Any) -> bool:
        return isinstance(record, dict) and any(kind.matches(record) for kind in FORMATS if kind is not Chats)

    def _log_of(self, record: Json) -> LogFormat | None:
        if self.owner is not None and self.owner.matches(record):
            return self.owner
        for kind in FORMATS:
            if kind.matches(record) and not (self.owner and kind is Chats):
                log = self._logs.get(kind) or self._begin(kind)
                self.owner = log if kind.typed_lines else self.owner
                return log
        return self.owner

    def _begin(self, kind: type[LogFormat]) -> LogFormat:
        log = self._logs[kind] = kind(self._file)
        self.format = self.format or kind.name
        while kind.typed_lines and self._early:
            self.unknown[str(self._early.pop(0)[0])] += 1
        self._report_early_lines()
        return log

    def _report_early_lines(self) -> None:
        while self._early:
            self._on_problem(self._early.pop(0)[1])

    def _validated(self, turns: Iterable[Json | Held]) -> Iterator[Found]:
        for each in turns:
            turn, line = each if isinstance(each, Held) else (each, self._file.scanner.line)
            try:
                arrival = self._options.arrival(turn)
            except InvalidTurnError as error:
                label = self._file.within if turn is each else f"turn {turn['turn']}: "
                self._reject(turn, f"{label}{error}", None if turn is each else line)
                continue
            yield self._found(arrival, line)

    def _found(self, arrival: Arrival, line: int) -> Found:
        self._losses.note_turn(arrival.turn)
        for warning in arrival.warnings:
            if warning not in self._remarks and len(self._remarks) < _MAX_REMARKS:
                self._remarks.add(warning)
                self._on_problem(Problem(self.name, line, warning, skipped=False))
        return Found(arrival, self.name, line)

    def _reject(self, turn: Json, reason: str, line: int | None) -> None:
        if line is None:
            self._file.scanner.report(reason)
        else:
            self._on_problem(Problem(self.name, line, reason))
        # A long file of something else, such as outcomes, may name runs too.
        if self.format is not None or len(self._losses.untold) < _MAX_EARLY_LINES:
            self._losses.note_rejected(turn, line or self._file.scanner.line)

    def _note(self, problem: Problem) -> None:
        if self._half_written and "cut off" in problem.reason:
            return
        self._on_problem(problem)
        self._losses.note_problem(problem)

    def _notices(self) -> Iterator[Found]:
        for notice, line in self._losses.notices():
            with suppress(InvalidTurnError):
                yield Found(self._options.arrival(notice), self.name, line)


def _items_in(record: Any, depth: int) -> list[Any]:
    """The records in a list or an envelope. For anything else it raises the likeliest reason."""
    items = record
    if isinstance(record, dict):
        items = next((record[key] for key in ENVELOPES if isinstance(record.get(key), list)), None)
        if items is None and ("run_id" in record or "agent" in record):
            validate_turn(record)
        if "resourceMetrics" in record:
            raise UnreadableError("this is OTLP metrics, and only traces and logs are read")
        if items is None:
            keys = ", ".join(key[:30] for key in list(record)[:8]) + (", ..." if len(record) > 8 else "")
            raise UnreadableError(f"{_UNKNOWN}; it is an object with {keys or 'no keys'}")
    if not isinstance(items, list) or depth >= _MAX_WRAPPING:
        raise UnreadableError(_UNKNOWN)
    if items and not any(isinstance(item, dict | list) for item in items):
        raise UnreadableError(_UNKNOWN)
    return items
