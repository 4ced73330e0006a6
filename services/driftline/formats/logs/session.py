"""What the logs of agent tools share: calls joined to their results, and each reply's usage counted once.

A turn leaves as soon as it is whole, and depends on nothing later. So a log gives the same turns whether it
is read at once or followed while it grows.
"""

from dataclasses import dataclass
from typing import Any

from driftline.formats.logs.base import Json
from driftline.formats.logs.usage import Usage
from driftline.formats.messages import Call, Message, Result
from driftline.formats.tool_errors import reads_as_error

MAX_OPEN_CALLS = 1000

_NOTHING = Usage()


@dataclass
class OpenCall:
    turn: Json
    running: bool
    """It is not waiting for a person, so if it never ends it hangs."""
    announced: bool = False


class Session:
    """One agent's thread of a run. Call `at` for each record, and then say what the record holds."""

    def __init__(self, ready: list[Json], run_id: str, agent: str, thread: str) -> None:
        self.run_id, self.agent = run_id, agent
        self.model: str | None = None
        self.tags: dict[str, Any] = {}
        self.open_calls: list[OpenCall] = []
        self.delegated = bool(thread)
        """Its prompts come from another agent, and so are neither the run's task nor a person's turns."""
        self.ending: Json | None = None
        """Empty if the run ended well. The next turn takes it back."""
        self._ready = ready
        self._thread = thread
        self._key = self._step = ""
        self._time: Any = None
        self._seen: set[str] = set()
        self._replies: dict[Any, Usage] = {}
        self._spent = self._unbilled = _NOTHING
        self._task: str | None = None
        self._context: list[str] = []
        self._said: Json | None = None
        self._latest: Json | None = None

    @property
    def has_turns(self) -> bool:
        return self._latest is not None

    def at(self, key: Any, time: Any = None, step: Any = None) -> None:
        """`key` names the record in any copy of the log, and `step` the model's reply, if not `key`."""
        self._key, self._step = f"{self._thread}{key}"[:250], f"{self._thread}{step or key}"[:200]
        if type(time) in (str, int, float):
            self._time = time

    def hear(self, text: str | None) -> None:
        """A prompt. The first is the run's task."""
        if not text or not self._is_new("user"):
            return
        self.abandon_calls()
        if self.delegated:
            self._context.append(text)
        elif self._task is None and self._latest is None:
            self._task = text
        else:
            self._emit({"agent": "user", "event_id": f"{self._key}:user", "output": text})

    def tell(self, text: str | None) -> None:
        """What the model was given that no person typed. It becomes the next turn's context."""
        if text and self._is_new(f"told {len(text)}"):
            self._context.append(text)

    def spend(self, usage: Usage, reply: Any = None) -> None:
        """A `reply` that is named again adds only what it has grown by."""
        if reply is not None:
            known = self._replies.get(reply)
            usage = usage if known is None else usage.beyond(known)
            self._replies[reply] = usage if known is None else known.plus(usage)
        self._spent = self._spent.plus(usage)
        self._unbilled = usage if self._unbilled is _NOTHING else self._unbilled.plus(usage)

    def spend_up_to(self, total: Usage) -> None:
        self.spend(total.beyond(self._spent))

    def say(self, text: str | None) -> None:
        """The text joins the next call, unless `flush` comes first."""
        if text and not text.isspace() and self._is_new("text"):
            self.flush()
            self._said = self._draft("text", text)

    def call(self, call: Call, *, running: bool = False, place: int = 0) -> None:
        """`place` tells apart the calls of one record that have no id."""
        call_id = None if call.id is None else str(call.id)[:200]
        if not self._is_new(call_id or place):
            return
        said, self._said = self._said, None
        turn = self._draft(call_id or place, said["output"] if said else "")
        turn["step_id"] = self._step
        turn["tool"] = {"name": str(call.name or "unknown")[:200], "arguments": call.arguments}
        if call_id:
            turn["tool"]["id"] = call_id
        self.open_calls.append(OpenCall(turn, running))
        if len(self.open_calls) > MAX_OPEN_CALLS:
            self.close_call(0)

    def reply(self, message: Message, *, running: bool = False) -> None:
        """A whole reply of the model."""
        self.say(message.text)
        for place, call in enumerate(message.calls):
            self.call(call, running=running, place=place)
        self.flush()

    def find_call(self, call_id: Any, name: Any = None) -> OpenCall | None:
        """By id where both have one, and otherwise the oldest of that name."""
        for each in self.open_calls:
            tool = each.turn["tool"]
            if tool["id"] == str(call_id) if call_id and "id" in tool else name in (None, tool["name"]):
                return each
        return None

    def answer(self, result: Result) -> None:
        if result.call_id and not self._is_new(f"{result.call_id}:result"):
            return
        if found := self.find_call(result.call_id, result.name):
            self.open_calls.remove(found)
            turn = found.turn
        else:
            turn = self._draft(f"{result.call_id}:result", "") | {"tool": {"name": result.name or "unknown"}}
        failed = reads_as_error(result.content) if result.failed is None else result.failed
        turn["tool"] |= {"result": result.content, "error": failed}
        self.flush()
        self._emit(turn)

    def flush(self) -> None:
        if said := self._said:
            self._said = None
            self._emit(said)

    def close_call(self, index: int = -1) -> None:
        """For an open call that gets no result."""
        self._emit(self.open_calls.pop(index).turn)

    def abandon_calls(self) -> None:
        while self.open_calls:
            self.close_call(0)
        self.flush()

    def announce_calls(self) -> None:
        for each in self.open_calls:
            if each.running and not each.announced:
                each.announced, turn = True, each.turn
                start = {"event_id": f"{turn['event_id']}:start", "call_started": True}
                self._ready.append({"run_id": self.run_id, **turn, **start, "output": None})

    def finish(self) -> None:
        ending = self.ending
        self.abandon_calls()
        latest = self._latest
        if self._unbilled != _NOTHING and latest and self._ready and self._ready[-1] is latest:
            self._unbilled.add_to(latest)
        elif self._unbilled != _NOTHING or (ending and latest is None):
            self._emit(self._draft("rest", ""))
        self._unbilled, self.ending = _NOTHING, None
        if ending is not None and self._latest is not None and not self.delegated:
            end = {"run_id": self.run_id, "agent": self.agent, "event_id": f"{self._key}:end"}
            self._ready.append(end | {"end_of_run": True} | ({"ending": ending} if ending else {}))

    def _is_new(self, part: Any) -> bool:
        size = len(self._seen)
        self._seen.add(f"{self._key}:{part}")
        return len(self._seen) > size

    def _draft(self, part: Any, output: str) -> Json:
        self.ending = None
        turn = {"agent": self.agent[:200], "event_id": f"{self._key}:{part}"[:500], "output": output}
        if self._time is not None:
            turn["timestamp"] = self._time
        if self.model:
            turn["model"] = self.model[:200]
        return turn

    def _emit(self, turn: Json) -> None:
        turn["run_id"] = self.run_id
        if self._time is not None:
            turn["timestamp"] = self._time
        if self._latest is None:
            tags = {key: value for key, value in self.tags.items() if value}
            turn |= {key: value for key, value in (("task", self._task), ("tags", tags)) if value}
        if turn["agent"] != "user":
            if self._context:
                turn["context"] = "\n\n".join(self._context)
                self._context.clear()
            if self._unbilled is not _NOTHING:
                self._unbilled.add_to(turn)
                self._unbilled = _NOTHING
        self._latest = turn
        self._ready.append(turn)
