"""What the framework hooks share: from model replies and tool results to turns.

A reply without tool calls is a turn. So is each tool call, once its result is in: the first of a reply
carries that reply's text and tokens. Nothing is therefore counted twice.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain

from driftline.errors import DriftlineError
from driftline.sdk.corridor import ResonanceCorridor
from driftline.sdk.encoding import as_text
from driftline.sdk.events import Ending, ending_of, new_id
from driftline.sdk.fields import ToolFields, TurnFields
from driftline.sdk.watch import Watch

_MAX_NAME_CHARS = 200
_MAX_WAITING_CALLS = 1000
_MAX_PROMPTS = 100_000

Usage = dict[str, int]


def short_name(name: object, fallback: str = "agent") -> str:
    """Some frameworks' names are whole paragraphs, and a turn's must be short."""
    return " ".join(str(name or "").split())[:_MAX_NAME_CHARS] or fallback


def usage(read: int, written: int, cache_read: int | None = 0, cache_write: int | None = 0) -> Usage | None:
    """`read` includes both cache counts. Frameworks report zero where the provider said nothing."""
    counts = {
        "input": read,
        "output": written,
        "cache_read": cache_read or 0,
        "cache_write": cache_write or 0,
    }
    return counts if read or written else None


def reply_fields(text: str | None, tokens: Usage | None, model: object) -> TurnFields:
    fields: TurnFields = {}
    if text is not None:
        fields["output"] = text
    if tokens:
        fields["tokens"] = tokens
    if model:
        fields["model"] = short_name(model)
    return fields


def tool_fields(name: str, arguments: object, result: object = None, error: object = None) -> ToolFields:
    tool: ToolFields = {"name": short_name(name, "tool"), "arguments": arguments}
    if error is not None:
        tool["error"] = error or True
    elif result is not None:
        tool["result"] = result
    return tool


@dataclass(eq=False)
class Call:
    """A tool call that a model has asked for."""

    id: str | None
    name: str
    arguments: object
    origin: object = None
    """Whatever the hook needs to know it by later."""
    agent: str = ""
    started: float | None = None
    begun: bool = False
    fields: TurnFields = field(default_factory=lambda: TurnFields())


def having_id(call_id: str | None) -> Callable[[Call], bool]:
    return lambda call: call.id == call_id


class Recorder:
    """One run of a framework: with a corridor, a driftline run of its own; with a watch, part of that one."""

    def __init__(self, target: ResonanceCorridor | Watch) -> None:
        self.watch = target if isinstance(target, Watch) else target.watch()
        self._owns_run = self.watch is not target
        self._lock = threading.Lock()
        self._waiting: list[Call] = []
        self._given: set[int] = set()
        self._context: list[str] = []

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Around all that reads a framework's objects, whose shape may change with its next release."""
        try:
            yield
        except Exception as error:
            self.watch.note_error(error)

    def given(self, prompts: Iterable[object], history: Iterable[object] = ()) -> None:
        """What a model is about to read, so that an identifier from there is not taken for an invention.

        Each prompt is sent once, with the next turn. The history is sent only if it is older than this run.
        """
        with self._lock:
            for text in map(as_text, filter(None, chain(prompts, () if self._given else history))):
                if hash(text) not in self._given and len(self._given) < _MAX_PROMPTS:
                    self._given.add(hash(text))
                    self._context.append(text)

    def reply(self, agent: object, fields: TurnFields, calls: Sequence[Call], started: float | None) -> None:
        """`started` is when the model was called, by `time.monotonic`."""
        if not calls:
            self.record(agent, fields, started)
            return
        for call in calls:
            call.agent, call.started = short_name(agent), started
        calls[0].fields = fields
        if len(calls) > 1:
            step_id = new_id()
            for call in calls:
                call.fields["step_id"] = step_id
        with self._lock:
            self._waiting += calls
            overflow = self._waiting[:-_MAX_WAITING_CALLS]
        if overflow:
            self.settle(lambda call: call in overflow)

    def begin(self, agent: object, ran: Call, matches: Callable[[Call], bool]) -> Call:
        """A tool starts. Returns the call that was asked for, or `ran` if this run saw no request."""
        with self._lock:
            call = next((each for each in self._waiting if not each.begun and matches(each)), ran)
            if call is ran:
                call.agent = short_name(agent)
                self._waiting.append(call)
            call.begun = True
        self.watch.call_started(call.agent, short_name(call.name, "tool"), call.id)
        return call

    def result(self, matches: Callable[[Call], bool], result: object = None, error: object = None) -> bool:
        """Completes the oldest waiting call that matches. False if there is none."""
        if (call := self._take(matches)) is None:
            return False
        tool = tool_fields(call.name, call.arguments, result, error)
        if call.id:
            tool["id"] = call.id
        self.record(call.agent, {**call.fields, "tool": tool}, call.started)
        return True

    def answer(self, matches: Callable[[Call], bool]) -> None:
        """Records a waiting call as the structured output that it turned out to be."""
        if call := self._take(matches):
            self.record(call.agent, {**call.fields, "output": call.arguments}, call.started)

    def settle(self, matches: Callable[[Call], bool], error: object = None) -> None:
        """Records the calls that will get no result, so that a loop of them is seen too."""
        while self.result(matches, error=error):
            pass

    def take_paused(self) -> list[Call]:
        """The calls that will run after a resume. One that has begun would hang in a run that goes on."""
        with self._lock:
            paused = [call for call in self._waiting if self._owns_run or not call.begun]
            self._waiting = [call for call in self._waiting if call not in paused]
        return paused

    async def check(self) -> None:
        """Raises RunHalted. The event loop must not wait while the server is asked for a halt."""
        if self.watch.obeys_halts:
            await asyncio.to_thread(self.watch.check)
        else:
            self.watch.check()

    def _take(self, matches: Callable[[Call], bool]) -> Call | None:
        with self._lock:
            if call := next(filter(matches, self._waiting), None):
                self._waiting.remove(call)
        return call

    def record(self, agent: object, fields: TurnFields, started: float | None = None) -> None:
        if started is not None:
            fields["latency_s"] = round(time.monotonic() - started, 6)
        with self._lock:
            context, self._context = self._context, []
        if context:
            fields["context"] = "\n".join(context)
        decision = self.watch.turn(short_name(agent), **fields)
        # A hook can neither ask a person nor go back, and going on is not what was asked for.
        if decision.route in ("human", "rewind"):
            self.watch.halt(decision.reason, decision.causes)

    def close(self, error: BaseException | None = None, ending: Ending | None = None) -> None:
        ending = ending or ending_of(error)
        crashed = ending is not None and ending["how"] == "error"
        self.settle(lambda _: True, error if crashed else None)
        self.watch.note_ending(ending)
        if self._owns_run:
            self.watch.end()


class Hook:
    """The base of each framework's hook. One hook can serve many runs, at once or in turn."""

    def __init__(self, target: ResonanceCorridor | Watch) -> None:
        if not isinstance(target, ResonanceCorridor | Watch):
            raise DriftlineError(
                f"a hook takes a ResonanceCorridor or a Watch, not {type(target).__name__}: "
                "to publish, use ResonanceCorridor(client=client)"
            )
        self._target = target
        self.latest: Watch | None = target if isinstance(target, Watch) else None
        """The run that started last."""

    def _start(self) -> Recorder:
        recorder = Recorder(self._target)
        self.latest = recorder.watch
        return recorder
