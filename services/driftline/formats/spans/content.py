"""What a model or a tool was given and what it answered, or why that is unknown."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, Literal

import msgspec

from driftline.events.turn import REDACTED
from driftline.formats.messages import KNOWN_PARTS, Call, Message, Result, read_content, speaker_of
from driftline.formats.spans.facts import Facts, is_cut_json, is_hidden
from driftline.formats.spans.history import RawMessage, as_history
from driftline.formats.spans.span import RawSpan
from driftline.formats.tool_errors import reads_as_error
from driftline.formats.values import as_object, as_text, objects, structured

Blindness = Literal["missing", "redacted", "dropped", "cut"]

PROMPT_CHARS = 4000
CONTEXT_CHARS = 64_000

_USERS = ("user", "human")


class ToolUse(msgspec.Struct, gc=False):
    id: str | None
    name: Any
    arguments: Any = None
    result: Any = None
    error: Any = None
    served: bool = False


class Answer(msgspec.Struct, gc=False):
    text: str | None = None
    calls: list[ToolUse] = msgspec.field(default_factory=list)
    blind: Blindness | None = None
    """Why the text is not the whole of what the model wrote."""


class Prompt:
    """What a model was given. Each step repeats the history, so most of it is left unread."""

    def __init__(self, facts: Facts) -> None:
        self._instructions = facts.instructions
        self._history = history = as_history(facts.prompt)
        self._latest: list[Message] = []
        """What was added since the model last spoke, the newest first."""
        for place in reversed(range(len(history))):
            if speaker_of(raw := _unwrapped(history[place])) in ("assistant", "model"):
                break
            self._latest.append(_read(raw))
        self.input = None
        self.results: list[ToolUse] = []
        for message in reversed(self._latest):
            self.input = message.text or self.input
            for each in message.results:
                if _shows(each.content):
                    self.results.append(_answered(ToolUse(each.call_id, each.name), each))
        self.input = _start(self.input)

    def task(self) -> str | None:
        for place in range(min(4, len(self._history))):
            if speaker_of(raw := _unwrapped(self._history[place])) in _USERS and (text := _read(raw).text):
                return _start(text)
        return None

    def context(self) -> str | None:
        """All that came before a user's new message, which may lie in earlier runs.

        It is of use only whole, so of one that is too long there is just the opening.
        """
        if not self._latest or self._latest[0].speaker not in _USERS or self._latest[0].results:
            return None
        pieces, length = [], -2
        for piece in self._pieces():
            pieces.append(piece)
            if (length := length + 2 + len(piece)) > CONTEXT_CHARS:
                return _start("\n\n".join(pieces))
        text = "\n\n".join(pieces)
        return None if not text or text == self.input else text

    def _pieces(self) -> Iterator[str]:
        for raw in chain([{"content": structured(self._instructions)}], self._history):
            message = _read(_unwrapped(raw))
            for piece in (message.text, *[each.content for each in message.results]):
                if piece and not is_hidden(piece):
                    yield as_text(piece)


def read_answer(span: RawSpan, facts: Facts, prompt: Prompt) -> Answer:
    # Each further message is another candidate for the same answer, but some put reasoning or calls apart.
    text: str | None = None
    asked: list[Call] = []
    results: list[Result] = []
    for raw in objects(facts.output)[:16]:
        message = _read(_unwrapped(raw))
        if not text and message.text is not None:
            text = message.text
        asked = asked or message.calls
        results += message.results
    calls = _with_results(asked, results) if asked else []
    if text is None and not calls and facts.text is not None:
        text = as_text(facts.text)
    # Frameworks get structured output by offering its schema as a tool, which nothing then runs.
    lone = calls[0].arguments if not text and len(calls) == 1 else None
    if isinstance(lone, dict) and isinstance(lone.get("confidence"), int | float | str):
        return Answer(as_text(lone))
    if is_hidden(text) or is_hidden(facts.output) or any(is_hidden(call.arguments) for call in asked):
        return Answer(None, calls, "redacted")
    if text and facts.is_cut(text):
        return Answer(text, calls, "cut")
    # With capture off, some senders still name the tools.
    silent = calls and not (text or prompt.input or prompt.results)
    if silent and all(call.arguments is None and call.result is None for call in calls):
        return Answer(None, calls, "missing")
    if calls or text or (text == "" and not span.dropped_attributes):
        return Answer(text, calls)
    if span.dropped_attributes:
        return Answer(blind="dropped")
    return Answer(blind="cut" if is_cut_json(facts.output) else "missing")


def read_execution(span: RawSpan, facts: Facts) -> tuple[ToolUse, Blindness | None]:
    """The call, and why its result is unknown."""
    call = ToolUse(facts.call_id, facts.tool, _arguments(facts.arguments))
    call.result = facts.result if _shows(facts.result) else None
    if facts.failed:
        call.error = span.error if span.error and not is_hidden(span.error) else facts.error or True
    if call.result is not None or call.error:
        # Absent arguments would be compared as equal. The fold knows this one mark for hidden ones.
        call.arguments = REDACTED if is_hidden(facts.arguments) else call.arguments
        return call, None
    return call, "redacted" if facts.result else "dropped" if span.dropped_attributes else "missing"


def _with_results(calls: list[Call], results: list[Result]) -> list[ToolUse]:
    """A tool that the provider runs has its result in the same answer."""
    waiting: dict[str | None, list[Result]] = {}
    for result in reversed(results):
        waiting.setdefault(result.call_id, []).append(result)
    uses = [ToolUse(call.id, call.name, _arguments(call.arguments), served=call.served) for call in calls]
    for use in uses:
        if waiting.get(use.id):
            _answered(use, waiting[use.id].pop()).served = True
    return [use for use in uses if use.name]


def _answered(use: ToolUse, result: Result) -> ToolUse:
    use.result = result.content if _shows(result.content) else None
    use.error = reads_as_error(result.content) if result.failed is None else result.failed
    return use


def _arguments(value: Any) -> Any:
    return None if is_hidden(value) else structured(value)


def _shows(value: Any) -> bool:
    return value is not None and not is_hidden(value)


def _start(text: str | None) -> str | None:
    if not text or is_hidden(text):
        return None
    # Whole words only: half of an address or a key would escape redaction.
    return text if len(text) <= PROMPT_CHARS else f"{text[:PROMPT_CHARS].rpartition(' ')[0]} …"


def _unwrapped(raw: RawMessage) -> RawMessage:
    if "message" in raw:
        raw = as_object(raw["message"]) or raw
    content = raw.get("content")
    return content if isinstance(content, dict) and "parts" in content else raw


def _read(raw: RawMessage) -> Message:
    content = raw.get("content")
    # Traceloop writes a list of parts as JSON text. A model's own JSON list must stay as it was written.
    if isinstance(content, str) and content.startswith('[{"'):
        parts = objects(content)
        if parts and all(part.get("type") in KNOWN_PARTS for part in parts):
            raw = raw | {"content": parts}
    return read_content(raw, "")
