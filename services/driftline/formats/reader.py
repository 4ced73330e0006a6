"""Tells each record's format from its content, and gives the turns that it holds."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from driftline.events.parsing import Arrival, InvalidTurnError, validate_turn
from driftline.events.turn import DEFAULT_SYSTEM, read_tags
from driftline.formats.logs.base import Held, Json, LogFormat, OpenFile
from driftline.formats.logs.chats import is_conversation
from driftline.formats.logs.known import FORMATS
from driftline.formats.problems import OnProblem, Problem, UnreadableError
from driftline.formats.scanner import ENVELOPES, Scanner
from driftline.formats.source import Source
from driftline.formats.spans.exports import resource_spans_in
from driftline.formats.spans.span import RunFrom
from driftline.formats.spans.spool import Place, SpanStore

_UNKNOWN = "not a turn (an object with run_id and agent), a chat transcript or a span export"
_MAX_WRAPPING = 3


@dataclass(frozen=True)
class ReadOptions:
    system: str | None = None
    """For turns that name no system."""
    run_from: RunFrom = "trace"
    tags: Mapping[str, str] = field(default_factory=dict)


class Reader:
    """Call `read` for each file, and then `finish`, which gives the turns made from the spans of them all."""

    def __init__(self, on_problem: OnProblem, options: ReadOptions | None = None) -> None:
        self.span_records = 0
        self.place: Place = "", 0
        """The file and line of the latest turn."""
        self._on_problem = on_problem
        self._options = options or ReadOptions()
        self._spans: SpanStore | None = None
        self._logs: dict[type[LogFormat], LogFormat] = {}

    def read(self, path: str, before_read: Callable[[int | None], None] | None = None) -> Iterator[Arrival]:
        source = Source(path, before_read)
        file = OpenFile(source.name, Scanner(source, source.name, self._on_problem))
        self._logs = {}
        for record in file.scanner:
            yield from self._record(record, file, "", 0)
        for log in self._logs.values():
            yield from self._validated(log.finish(), file)

    def finish(self) -> Iterator[Arrival]:
        if self._spans is not None:
            for turn, place in self._spans.turns(self._options.run_from, self._on_problem):
                self.place = place
                try:
                    yield self._arrival(turn)
                except InvalidTurnError as error:
                    self._on_problem(Problem(*self.place, str(error)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._spans is not None:
            self._spans.close()

    def _record(self, record: Any, file: OpenFile, within: str, depth: int) -> Iterator[Arrival]:
        file.within = within
        if isinstance(record, list) and is_conversation(record):
            record = {"messages": record}
        try:
            if isinstance(record, dict) and (log := self._log_of(record, file)):
                yield from self._validated(log.turns(record), file)
            elif isinstance(record, dict) and (resources := resource_spans_in(record)) is not None:
                self._spans = self._spans or SpanStore()
                self._spans.add(resources, (file.name, file.scanner.line))
                self.span_records += 1
            else:
                items = _items_in(record, depth)
                for number, item in enumerate(items, 1):
                    label = f"{within}item {number}: " if len(items) > 1 else within
                    yield from self._record(item, file, label, depth + 1)
        except (UnreadableError, InvalidTurnError) as error:
            file.report(str(error))

    def _log_of(self, record: Json, file: OpenFile) -> LogFormat | None:
        for kind in FORMATS:
            if kind.matches(record):
                return self._logs.get(kind) or self._logs.setdefault(kind, kind(file))
        return None

    def _validated(self, turns: Iterable[Json | Held], file: OpenFile) -> Iterator[Arrival]:
        for found in turns:
            turn, line = found if isinstance(found, Held) else (found, file.scanner.line)
            self.place = file.name, line
            try:
                yield self._arrival(turn)
            except InvalidTurnError as error:
                if turn is found:
                    file.report(str(error))
                else:
                    self._on_problem(Problem(*self.place, f"turn {turn['turn']}: {error}"))

    def _arrival(self, turn: Json) -> Arrival:
        if self._options.system is not None and turn.get("system") in (None, DEFAULT_SYSTEM):
            turn["system"] = self._options.system
        if tags := self._options.tags:
            turn["tags"] = {**tags, **(read_tags(turn.get("tags")) or {}), **tags}
        return validate_turn(turn)


def _items_in(record: Any, depth: int) -> list[Any]:
    """The records in a list or an envelope. For anything else it raises the likeliest reason."""
    if isinstance(record, dict):
        items = next((record[key] for key in ENVELOPES if isinstance(record.get(key), list)), None)
        if items is None and ("run_id" in record or "agent" in record):
            validate_turn(record)
        if "resourceLogs" in record or "resourceMetrics" in record:
            raise UnreadableError("this is OTLP logs or metrics, and only traces are read")
        record = items
    if not isinstance(record, list) or depth >= _MAX_WRAPPING:
        raise UnreadableError(_UNKNOWN)
    if record and not any(isinstance(item, dict | list) for item in record):
        raise UnreadableError(_UNKNOWN)
    return record


def read_turns(path: str, on_problem: OnProblem, options: ReadOptions | None = None) -> Iterator[Arrival]:
    """The turns of one file, or of stdin for `-`. Raises DriftlineError if it cannot be opened."""
    with Reader(on_problem, options) as reader:
        yield from reader.read(path)
        yield from reader.finish()
