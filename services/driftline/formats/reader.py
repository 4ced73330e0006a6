"""Tells each record's format from its content, and gives the turns that it holds."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Self

from driftline.events.parsing import Arrival, InvalidTurnError, validate_turn
from driftline.events.turn import DEFAULT_SYSTEM
from driftline.formats.logs.lab import is_lab_row, lab_turn
from driftline.formats.logs.transcript import Transcript, is_conversation, messages_in
from driftline.formats.messages import is_message, read_message
from driftline.formats.problems import OnProblem, Problem, UnreadableError
from driftline.formats.scanner import ENVELOPES, Scanner
from driftline.formats.source import Source
from driftline.formats.spans.exports import resource_spans_in
from driftline.formats.spans.span import RunFrom
from driftline.formats.spans.spool import Place, SpanStore

MAX_OPEN_CONVERSATIONS = 1000

_UNKNOWN = "not a turn (an object with run_id and agent), a chat transcript or a span export"
_EXTENSIONS = re.compile(r"(\.(json|jsonl|ndjson|txt|log|gz))+$", re.IGNORECASE)
_CONVERSATION_KEYS = ("conversation_id", "session_id", "thread_id")
_MAX_WRAPPING = 3


@dataclass(frozen=True)
class ReadOptions:
    system: str | None = None
    """For turns that name no system."""
    run_from: RunFrom = "trace"


class Reader:
    """Call `read` for each file, and then `finish`, which gives the turns made from the spans of them all."""

    def __init__(self, on_problem: OnProblem, options: ReadOptions | None = None) -> None:
        self.span_records = 0
        self._on_problem = on_problem
        self._options = options or ReadOptions()
        self._spans: SpanStore | None = None
        self._file = ""
        self._scanner: Scanner | None = None
        self._line: int | None = None
        self._transcripts = 0
        self._loose: dict[str, Transcript] = {}
        self._loose_array = 0

    @property
    def place(self) -> Place:
        """The file and line of the latest turn."""
        return self._file, self._line or (self._scanner.line if self._scanner else 0)

    def read(self, path: str, before_read: Callable[[int | None], None] | None = None) -> Iterator[Arrival]:
        source = Source(path, before_read)
        self._scanner = scanner = Scanner(source, self._on_problem)
        self._file, self._line, self._transcripts = source.name, None, 0
        as_it_is = self._options.system is None
        for record in scanner:
            # Most records are plain turns, which are worth the shortest path.
            if as_it_is and type(record) is dict and "agent" in record and "turn_index" not in record:
                try:
                    arrival = validate_turn(record)
                except InvalidTurnError:
                    pass
                else:
                    yield arrival
                    continue
            yield from self._record(record, scanner, "", 0)
        yield from self._end_loose_messages()

    def finish(self) -> Iterator[Arrival]:
        if self._spans is None:
            return
        for turn, place in self._spans.turns(self._options.run_from, self._on_problem):
            self._file, self._line = place
            yield from self._validated(turn, "")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._spans is not None:
            self._spans.close()

    def _record(self, record: Any, scanner: Scanner, within: str, depth: int) -> Iterator[Arrival]:
        try:
            if isinstance(record, dict):
                yield from self._object(record, scanner, within, depth)
            elif isinstance(record, list) and is_conversation(record):
                yield from self._conversation(record, None, scanner, within)
            elif isinstance(record, list):
                yield from self._items(record, scanner, within, depth)
            else:
                raise UnreadableError(_UNKNOWN)
        except UnreadableError as error:
            scanner.report(f"{within}{error}")

    def _object(self, record: dict[str, Any], scanner: Scanner, within: str, depth: int) -> Iterator[Arrival]:
        if is_lab_row(record):
            yield from self._validated(lab_turn(record), within)
        elif "run_id" in record and "agent" in record:
            yield from self._validated(record, within)
        elif (resources := resource_spans_in(record)) is not None:
            self._spans = self._spans or SpanStore()
            self._spans.add(resources, self.place)
            self.span_records += 1
        elif (messages := messages_in(record)) is not None and not is_message(record):
            yield from self._conversation(messages, record, scanner, within)
        elif is_message(record) and "run_id" not in record:
            yield from self._loose_message(record, scanner)
        elif key := next((key for key in ENVELOPES if isinstance(record.get(key), list)), None):
            yield from self._items(record[key], scanner, within, depth)
        elif "run_id" in record or "agent" in record:
            yield from self._validated(record, within)
        elif "resourceLogs" in record or "resourceMetrics" in record:
            raise UnreadableError("this is OTLP logs or metrics, and only traces are read")
        else:
            raise UnreadableError(_UNKNOWN)

    def _items(self, items: list[Any], scanner: Scanner, within: str, depth: int) -> Iterator[Arrival]:
        if depth >= _MAX_WRAPPING or (items and not any(isinstance(item, dict | list) for item in items)):
            raise UnreadableError(_UNKNOWN)
        for number, item in enumerate(items, 1):
            label = f"{within}item {number}: " if len(items) > 1 else within
            yield from self._record(item, scanner, label, depth + 1)

    def _conversation(
        self, messages: list[Any], wrapper: dict[str, Any] | None, scanner: Scanner, within: str
    ) -> Iterator[Arrival]:
        transcript = self._new_transcript(wrapper)
        for number, raw in enumerate(messages, 1):
            try:
                if message := read_message(raw):
                    yield from self._transcript_turns(transcript.add(message, scanner.line))
            except UnreadableError as error:
                scanner.report(f"{within}message {number}: {error}")
        yield from self._transcript_turns(transcript.finish())

    def _loose_message(self, raw: dict[str, Any], scanner: Scanner) -> Iterator[Arrival]:
        """The messages of one array, or on lines of their own, are one run unless they name their own."""
        if self._loose_array != scanner.arrays:
            yield from self._end_loose_messages()
            self._loose_array = scanner.arrays
        name = next((str(raw[key]) for key in _CONVERSATION_KEYS if raw.get(key) is not None), "")
        # Put back at the end, so that the one that has been silent longest is first.
        known = self._loose.pop(name, None)
        transcript = self._loose[name] = known or self._new_transcript(None)
        if len(self._loose) > MAX_OPEN_CONVERSATIONS:
            yield from self._transcript_turns(self._loose.pop(next(iter(self._loose))).finish())
        if message := read_message(raw):
            yield from self._transcript_turns(transcript.add(message, scanner.line))

    def _end_loose_messages(self) -> Iterator[Arrival]:
        for transcript in self._loose.values():
            yield from self._transcript_turns(transcript.finish())
        self._loose.clear()

    def _new_transcript(self, wrapper: dict[str, Any] | None) -> Transcript:
        self._transcripts += 1
        stem = _EXTENSIONS.sub("", PurePath(self._file).name)
        return Transcript(f"{stem}:{self._transcripts}", wrapper)

    def _transcript_turns(self, turns: Iterable[tuple[dict[str, Any], int]]) -> Iterator[Arrival]:
        for turn, self._line in turns:
            yield from self._validated(turn, f"turn {turn['turn']}: ")
        self._line = None

    def _validated(self, turn: dict[str, Any], within: str) -> Iterator[Arrival]:
        if self._options.system is not None and turn.get("system") in (None, DEFAULT_SYSTEM):
            turn["system"] = self._options.system
        try:
            arrival = validate_turn(turn)
        except InvalidTurnError as error:
            if self._line is None and self._scanner is not None:
                self._scanner.report(f"{within}{error}")
            else:
                self._on_problem(Problem(*self.place, f"{within}{error}"))
        else:
            yield arrival


def read_turns(path: str, on_problem: OnProblem, options: ReadOptions | None = None) -> Iterator[Arrival]:
    """The turns of one file, or of stdin for `-`. Raises DriftlineError if it cannot be opened."""
    with Reader(on_problem, options) as reader:
        yield from reader.read(path)
        yield from reader.finish()
