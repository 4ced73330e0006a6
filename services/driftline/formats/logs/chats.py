"""Chat transcripts: a list of messages inside an object, or messages that stand alone."""

import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from driftline.formats.logs.base import Held, Json, LogFormat, OpenFile
from driftline.formats.logs.transcript import Transcript
from driftline.formats.messages import is_message, read_message
from driftline.formats.problems import UnreadableError

MAX_OPEN_CONVERSATIONS = 1000

_WRAPPERS = ("messages", "traj", "trajectory", "history", "chat_history", "conversation", "conversations")
_CONVERSATION_KEYS = ("conversation_id", "session_id", "thread_id")
_EXTENSIONS = re.compile(r"(\.(json|jsonl|ndjson|txt|log|gz))+$", re.IGNORECASE)


class Chats(LogFormat):
    name = "chat transcripts"

    def __init__(self, file: OpenFile) -> None:
        super().__init__(file)
        self._begun = 0
        self._loose: dict[str, Transcript] = {}
        self._loose_array = 0

    @staticmethod
    def matches(record: Json) -> bool:
        return "run_id" not in record if is_message(record) else _messages_in(record) is not None

    def turns(self, record: Json) -> Iterator[Held]:
        return self._loose_message(record) if is_message(record) else self._conversation(record)

    def finish(self) -> Iterator[Held]:
        for transcript in self._loose.values():
            yield from transcript.finish()
        self._loose.clear()

    def _conversation(self, wrapper: Json) -> Iterator[Held]:
        transcript = self._begin(wrapper)
        for number, raw in enumerate(_messages_in(wrapper) or (), 1):
            try:
                if message := read_message(raw):
                    yield from transcript.add(message, self.file.scanner.line)
            except UnreadableError as error:
                self.file.report(f"message {number}: {error}")
        yield from transcript.finish()

    def _loose_message(self, raw: Json) -> Iterator[Held]:
        """The messages of one array, or on lines of their own, are one run unless they name their own."""
        scanner = self.file.scanner
        if self._loose_array != scanner.arrays:
            yield from self.finish()
            self._loose_array = scanner.arrays
        name = next((str(raw[key]) for key in _CONVERSATION_KEYS if raw.get(key) is not None), "")
        # Put back at the end, so that the one that has been silent longest is first.
        transcript = self._loose[name] = self._loose.pop(name, None) or self._begin({})
        if len(self._loose) > MAX_OPEN_CONVERSATIONS:
            yield from self._loose.pop(next(iter(self._loose))).finish()
        if message := read_message(raw):
            yield from transcript.add(message, scanner.line)

    def _begin(self, wrapper: Json) -> Transcript:
        self._begun += 1
        return Transcript(f"{_EXTENSIONS.sub('', PurePath(self.file.name).name)}:{self._begun}", wrapper)


def is_conversation(items: list[Any]) -> bool:
    return any(is_message(item) and "run_id" not in item for item in items[:3])


def _messages_in(record: Json) -> list[Any] | None:
    """The list of messages that a record wraps, under a usual key or else under any."""
    for key in _WRAPPERS:
        if isinstance(value := record.get(key), list) and is_conversation(value):
            return value
    # A turn that lacks a field may still hold messages, as its `input`.
    if "run_id" in record or "agent" in record:
        return None
    for value in record.values():
        if isinstance(value, list) and is_conversation(value[:1]) and value[0].keys() & {"role", "source"}:
            return value
    return None
