"""What a model or a tool was given and what it answered, or why that is unknown."""

from functools import cached_property
from itertools import takewhile
from typing import Any, Literal

import msgspec

from driftline.events.turn import REDACTED
from driftline.formats.messages import KNOWN_PARTS, Call, Message, Result, read_content
from driftline.formats.spans.facts import Facts, is_cut_json, is_hidden
from driftline.formats.spans.span import RawSpan
from driftline.formats.tool_errors import reads_as_error
from driftline.formats.values import as_object, as_text, objects, structured

Blindness = Literal["missing", "redacted", "dropped", "cut"]

PROMPT_CHARS = 4000
CONTEXT_CHARS = 64_000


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
        self._raw = objects(facts.prompt)
        self._messages: dict[int, Message] = {}

    def _message(self, place: int) -> Message:
        if place not in self._messages:
            self._messages[place] = _read(self._raw[place])
        return self._messages[place]

    @cached_property
    def _latest(self) -> list[Message]:
        """What was added since the model last spoke, the newest first."""
        newest_first = map(self._message, reversed(range(len(self._raw))))
        return list(takewhile(lambda each: each.speaker not in ("assistant", "model"), newest_first))

    @property
    def task(self) -> str | None:
        opening = map(self._message, range(len(self._raw))[:4])
        return _start(
            next((each.text for each in opening if each.speaker in ("user", "human") and each.text), None)
        )

    @property
    def input(self) -> str | None:
        return _start(next((each.text for each in self._latest if each.text), None))

    @property
    def results(self) -> list[ToolUse]:
        results = [each for message in reversed(self._latest) for each in message.results]
        return [_answered(ToolUse(each.call_id, each.name), each) for each in results if _shows(each.content)]

    @property
    def context(self) -> str | None:
        """All that came before a user's new message, which may lie in earlier runs."""
        if not self._latest or self._latest[0].speaker not in ("user", "human") or self._latest[0].results:
            return None
        given = _read({"content": structured(self._instructions)})
        messages = [given, *map(self._message, range(len(self._raw)))]
        pieces = (piece for each in messages for piece in (each.text, *(one.content for one in each.results)))
        text = "\n\n".join(as_text(piece) for piece in pieces if piece and not is_hidden(piece))
        return None if text == self.input else _start(text, CONTEXT_CHARS)


def read_answer(span: RawSpan, facts: Facts, prompt: Prompt) -> Answer:
    # Each further message is another candidate for the same answer, but some put reasoning or calls apart.
    messages = [_read(raw) for raw in objects(facts.output)[:16]]
    text = next((message.text for message in messages if message.text), None)
    asked = next((message.calls for message in messages if message.calls), [])
    calls = _with_results(asked, [result for message in messages for result in message.results])
    if text is None and any(message.text == "" for message in messages):
        text = ""
    if text is None and not calls and facts.text is not None:
        text = as_text(facts.text)
    # Frameworks get structured output by offering its schema as a tool, which nothing then runs.
    lone = calls[0].arguments if not text and len(calls) == 1 else None
    if isinstance(lone, dict) and isinstance(lone.get("confidence"), int | float | str):
        return Answer(as_text(lone))
    if is_hidden(text) or is_hidden(facts.output) or any(is_hidden(call.arguments) for call in asked):
        return Answer(None, calls, "redacted")
    if text and len(text) == facts.cut_at:
        return Answer(text, calls, "cut")
    # With capture off, some senders still name the tools.
    bare = not text and all(call.arguments is None and call.result is None for call in calls)
    if calls and bare and not (prompt.input or prompt.results):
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


def _start(text: str | None, limit: int = PROMPT_CHARS) -> str | None:
    if not text or is_hidden(text):
        return None
    # Whole words only: half of an address or a key would escape redaction.
    return text if len(text) <= limit else f"{text[:limit].rpartition(' ')[0]} …"


def _read(raw: dict[str, Any]) -> Message:
    raw = as_object(raw.get("message")) or raw
    content = raw.get("content")
    if isinstance(content, dict) and "parts" in content:
        raw = content
    # Traceloop writes a list of parts as JSON text. A model's own JSON list must stay as it was written.
    elif isinstance(content, str) and content.startswith('[{"'):
        parts = objects(content)
        if parts and all(part.get("type") in KNOWN_PARTS for part in parts):
            raw = raw | {"content": parts}
    return read_content(raw, "")
