"""Chat transcripts: a list of messages inside an object, or messages that stand alone."""

import re
from collections.abc import Iterator
from typing import Any

from driftline.formats.logs.base import Held, Json, LogFormat, OpenFile
from driftline.formats.logs.transcript import Transcript
from driftline.formats.messages import Message, is_message, read_message
from driftline.formats.problems import UnreadableError
from driftline.formats.values import as_object, objects

MAX_OPEN_CONVERSATIONS = 1000

_WRAPPERS = ("messages", "traj", "trajectory", "history", "chat_history", "conversation", "conversations")
_CONVERSATION_KEYS = ("conversation_id", "session_id", "thread_id")
_LANGCHAIN_ROLES = {
    "HumanMessage": "user",
    "AIMessage": "assistant",
    "ToolMessage": "tool",
    "SystemMessage": "system",
}
_CALL_LIKE = re.compile(r"tool.?(call|use|invocation)|function.?call|^actions?$|^tool$", re.IGNORECASE)


class Chats(LogFormat):
    name = "chat transcripts"

    def __init__(self, file: OpenFile) -> None:
        super().__init__(file)
        self._begun = 0
        self._loose: dict[str, Transcript] = {}
        self._loose_array = 0

    @staticmethod
    def matches(record: Json) -> bool:
        return "run_id" not in record if _is_message(record) else _messages_in(record) is not None

    def turns(self, record: Json) -> Iterator[Held]:
        return self._loose_message(record) if _is_message(record) else self._conversation(record)

    def pause(self) -> Iterator[Held]:
        for transcript in self._loose.values():
            yield from transcript.pause()

    def finish(self) -> Iterator[Held]:
        for transcript in self._loose.values():
            yield from transcript.finish()
        self._loose.clear()

    def _conversation(self, wrapper: Json) -> Iterator[Held]:
        messages = _messages_in(wrapper) or []
        transcript = self._begin(wrapper, messages[0])
        for number, raw in enumerate(messages, 1):
            try:
                yield from transcript.add(_read(raw), self.file.scanner.line)
            except UnreadableError as error:
                transcript.lost += 1
                self.file.report(f"message {number}: {error}")
        if self.file.growing:
            yield from self._keep_open(f"\0{self._begun}", transcript)
        else:
            yield from transcript.finish()

    def _loose_message(self, raw: Json) -> Iterator[Held]:
        """The messages of one array, or on lines of their own, are one run unless they name their own."""
        scanner = self.file.scanner
        if self._loose_array != scanner.arrays:
            yield from self.finish()
            self._loose_array = scanner.arrays
        name = next((str(raw[key]) for key in _CONVERSATION_KEYS if raw.get(key) is not None), "")
        transcript = self._loose.pop(name, None) or self._begin({}, raw)
        yield from self._keep_open(name, transcript)
        try:
            yield from transcript.add(_read(raw), scanner.line)
        except UnreadableError as error:
            transcript.lost += 1
            self.file.report(str(error))

    def _keep_open(self, name: str, transcript: Transcript) -> Iterator[Held]:
        """Put at the end, so that the one that has been silent longest is first."""
        self._loose[name] = transcript
        if len(self._loose) > MAX_OPEN_CONVERSATIONS:
            yield from self._loose.pop(next(iter(self._loose))).finish()

    def _begin(self, wrapper: Json, first: Any) -> Transcript:
        self._begun += 1
        label = f"{self.file.stem}:{self._begun}"
        # An id made from all its turns would change as it grows.
        stable = {"run_id": self.file.new_run_id(first, label=label)} if self.file.growing else {}
        return Transcript(label, stable | wrapper)


def _read(raw: Any) -> Message | None:
    """Calls in a shape that is not known must not pass for a run without any."""
    raw = unwrap_langchain(raw)
    message = read_message(raw)
    if message is not None and not message.calls and not message.results:
        parts = raw.get("content") or raw.get("parts")
        holders = [raw, *(objects(parts) if isinstance(parts, list) else ())]
        names = [
            key for each in holders for key, value in each.items() if value and isinstance(value, dict | list)
        ]
        for name in [*names, *(str(part.get("type")) for part in holders[1:])]:
            if _CALL_LIKE.search(name):
                raise UnreadableError(
                    f"it seems to call a tool, with {name[:40]}, in a shape that is not known"
                )
    return message


def unwrap_langchain(value: Any) -> Any:
    """A message as LangChain serialises it names its class, and has its fields under `kwargs`."""
    if not isinstance(value, dict) or "lc" not in value or not isinstance(path := value.get("id"), list):
        return value
    role = _LANGCHAIN_ROLES.get(str(path[-1] if path else "").removesuffix("Chunk"))
    return value if role is None else as_object(value.get("kwargs")) | {"role": role}


def _is_message(value: Any) -> bool:
    return is_message(unwrap_langchain(value))


def is_conversation(items: list[Any]) -> bool:
    return any(_is_message(item) and "run_id" not in item for item in items[:3])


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
