"""What LangSmith and Langfuse share: a tree of steps, whose messages are in their framework's own dialect."""

from abc import abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Literal

from driftline.formats.faults import BUGS
from driftline.formats.logs.base import Json, OpenFile
from driftline.formats.logs.chats import unwrap_langchain
from driftline.formats.logs.endings import ending_of
from driftline.formats.logs.session import Session
from driftline.formats.logs.session_log import SessionLog
from driftline.formats.logs.usage import Usage
from driftline.formats.messages import Call, Message, Result, is_message, read_content
from driftline.formats.values import as_object, first_label, first_value, structured

MAX_OPEN_TRACES = 1000

_WRAPPERS = ("generations", "choices", "candidates", "messages", "message", "contents", "output", "input")
_MAX_WRAPPING = 8


@dataclass
class TraceStep:
    kind: Literal["model", "tool", "other"]
    """One of another kind is a call if the model has just asked for its name."""
    id: str
    name: str | None
    time: Any
    input: Any
    output: Any
    error: Any = None
    agent: str | None = None
    model: str | None = None
    call_id: str | None = None
    usage: Usage = field(default_factory=Usage)
    ended: bool = True


@dataclass
class Trace:
    steps: list[TraceStep]
    """In order of their start."""
    root: TraceStep | None
    tags: Json


class TraceLog(SessionLog):
    """Gathers each trace's records, which come in any order."""

    def __init__(self, file: OpenFile) -> None:
        super().__init__(file)
        self._traces: dict[str, dict[str, Json]] = {}
        self._changed: dict[str, None] = {}

    @abstractmethod
    def trace(self, records: dict[str, Json]) -> Trace: ...

    def gather(self, trace_id: str, key: str, record: Json) -> None:
        """Records with one key are parts of one."""
        records = self._traces[trace_id] = self._traces.pop(trace_id, {})
        records.setdefault(key, {}).update(
            {name: value for name, value in record.items() if value is not None}
        )
        self._changed[trace_id] = None
        if len(self._traces) > MAX_OPEN_TRACES:
            self.end_trace(next(iter(self._traces)))

    def end_trace(self, trace_id: str) -> None:
        self._changed.pop(trace_id, None)
        session = self.session(trace_id, "assistant")
        try:
            if not _tell(self.trace(self._traces.pop(trace_id)), session):
                self.file.report(f"trace {trace_id} has no model step, tool call or message")
        except BUGS:
            self.file.report(f"trace {trace_id} is not as {self.name} writes it", lost=True)
        self.close(session)

    def pause(self) -> Iterable[Json]:
        """Tells each trace anew, up to its first open step. Not even its root's end says that it is whole."""
        for trace_id in self._changed:
            session = self.session(trace_id, "assistant")
            with suppress(*BUGS):
                trace = self.trace(dict(self._traces[trace_id]))
                done = list(takewhile(lambda step: step.ended, trace.steps))
                told = _tell_steps(done, trace.tags, session)
                answered = done and done[-1].kind != "tool" and not session.open_calls
                root = trace.root if told and done == trace.steps else None
                if root and root.ended and (answered or root.error):
                    session.ending = _ending(root)
                    session.finish()
            self.forget(session)
        self._changed.clear()
        return super().pause()

    def finish(self) -> Iterable[Json]:
        for trace_id in list(self._traces):
            self.end_trace(trace_id)
            yield from super().finish()


def _tell_steps(steps: list[TraceStep], tags: Json, session: Session) -> bool:
    """Whether any is a model step or a call."""
    session.tags = tags
    found = asked = False
    for step in steps:
        if step.kind == "model":
            session.at(step.id, step.time)
            _model_step(step, session, first=not asked)
            found = asked = True
        elif step.kind == "tool" or (step.name and session.find_call(None, step.name)):
            session.at(step.id, step.time)
            _tool_step(step, session)
            found = True
    return found


def _ending(root: TraceStep) -> Json:
    """A graph that stops to ask a person has not failed."""
    return ending_of(root.error) if root.error and "GraphInterrupt" not in str(root.error) else {}


def _tell(trace: Trace, session: Session) -> bool:
    """Whether the trace has anything of an agent."""
    found, root = _tell_steps(trace.steps, trace.tags, session), trace.root
    # An export of root runs alone still has the conversation.
    if not found and root is not None:
        said = messages_in(root.output)
        said = said if any(each.speaker == "user" for each in said) else [*messages_in(root.input), *said]
        found = any(each.speaker in ("assistant", "model") for each in said)
        for number, message in enumerate(said if found else ()):
            session.at(number, root.time)
            _message(message, session)
    if root is not None:
        session.ending = _ending(root)
    return found or bool(session.ending)


def _model_step(step: TraceStep, session: Session, first: bool) -> None:
    given = messages_in(step.input)
    # A tool that was not traced shows only in the next prompt.
    answered = max((at for at, message in enumerate(given) if message.calls), default=0)
    for result in (result for message in given[answered:] for result in message.results):
        if (result.call_id or result.name) and session.find_call(result.call_id, result.name):
            session.answer(result)
    if first:
        prompts = [message for message in given if message.speaker == "user" and message.text]
        session.hear(prompts[-1].text if prompts else step.input if isinstance(step.input, str) else None)
        session.tell("\n\n".join(each.text for each in given if each.text and each not in prompts[-1:]))
    session.agent, session.model = step.agent or "assistant", step.model
    session.spend(step.usage)
    said = [each for each in messages_in(step.output) if each.speaker not in ("user", "system", "tool")]
    if not said and step.output and not step.error:
        content = first_value(as_object(step.output), "text", "completion") or step.output
        said = [read_content({"content": content}, "\n")]
    text = "\n".join(each.text for each in said if each.text)
    session.reply(Message("assistant", text, [call for each in said for call in each.calls]))


def _tool_step(step: TraceStep, session: Session) -> None:
    output = structured(step.output)
    if isinstance(output, dict) and output.keys() == {"output"}:
        output = output["output"]
    wrapped = as_object(as_object(output).get("kwargs") or output)
    result = Result(step.call_id, step.name, output)
    if "tool_call_id" in wrapped:
        result.call_id, result.content = first_label(wrapped, "tool_call_id"), wrapped.get("content")
        result.failed = wrapped.get("status") == "error" or None
    if step.error:
        # A traceback follows the message.
        result.content = result.content or str(step.error).partition("Traceback")[0] or step.error
        result.failed = True
    if not session.find_call(result.call_id, step.name):
        result.call_id = None
        if not session.find_call(None, step.name):
            session.agent = step.agent or session.agent
            session.call(Call(None, step.name, step.input))
            if result.content is None:
                session.close_call()
    # If the step has no output, the next prompt may have it.
    if result.content is not None:
        session.answer(result)


def _message(message: Message, session: Session) -> None:
    for result in message.results:
        session.answer(result)
    if message.speaker == "user":
        session.hear(message.text)
    elif message.speaker == "system":
        session.tell(message.text)
    elif message.speaker != "tool":
        session.reply(message)


def messages_in(value: Any, depth: int = 0) -> list[Message]:
    """Those of a request or a response, however the provider or the framework wraps them."""
    value = structured(value)
    if depth > _MAX_WRAPPING or not isinstance(value, dict | list):
        return []
    if isinstance(value, list):
        return [message for item in value for message in messages_in(item, depth + 1)]
    value = unwrap_langchain(value)
    if is_message(value) or "toolCalls" in value:
        value = as_object(value.get("data")) | value
        extras = as_object(value.get("additional_kwargs"))
        calls = first_value(value, "tool_calls", "toolCalls") or extras.get("tool_calls")
        return [read_content(value | {"tool_calls": calls}, "\n")]
    inner = first_value(value, *_WRAPPERS) or as_object(value.get("content"))
    if not inner and isinstance(value.get("text"), str):
        return [Message("assistant", value["text"])]
    return messages_in(inner, depth + 1) if inner else []
