"""One run of a client: it numbers the turns, and says when the run ends."""

import time
from typing import TYPE_CHECKING, Any, Self, Unpack

from driftline.sdk.decision import Decision, RunHalted
from driftline.sdk.encoding import UNWRITABLE, encode_event
from driftline.sdk.events import STEP_LIMIT, call_started, delivery_id, end_of_run, ending_of, tagged
from driftline.sdk.fields import Tags, TurnFields, merge_tags
from driftline.sdk.outbox import Outbox

if TYPE_CHECKING:
    from driftline.sdk.client import BaseClient


class Numbering:
    __slots__ = ("forks", "next")

    def __init__(self, forks: int) -> None:
        self.next = 1
        self.forks = forks
        """Tells a forked child that these numbers are its parent's to give."""


class Run:
    """One run's turns. Safe to share among threads and tasks. Leaving its `with` block ends it."""

    def __init__(
        self,
        client: "BaseClient",
        outbox: Outbox,
        run_id: str,
        system: str,
        task: str | None,
        tags: Tags,
        numbering: Numbering | None,
    ) -> None:
        self.id = run_id
        self.system = system
        self._tags = tags
        self._client = client
        self._outbox = outbox
        self._task = task
        self._numbering = numbering
        self._needs_end = numbering is None or numbering.next > 1
        self._ended = False
        client.halt_of(run_id)

    @property
    def next_turn(self) -> int | None:
        """The `first_turn` of a process that takes this run over. None where turns are not numbered."""
        numbering = self._numbering
        return numbering.next if numbering and numbering.forks == self._outbox.forks else None

    def turn(self, /, agent: str, **fields: Unpack[TurnFields]) -> int | None:
        """Queues a turn, and returns its number if it has one."""
        own = {"run_id": self.id, "system": self.system, "agent": agent}
        event: dict[str, Any] = {"timestamp": time.time(), **fields, **own}
        if self._task is not None:
            event["task"] = event.get("task") or self._task
            self._task = None
        # On every turn, since any one of them may be the first to arrive.
        if tags := merge_tags(self._tags, fields.get("tags")):
            event["tags"] = self._tags = tags
        outbox, numbering = self._outbox, self._numbering
        if numbering is None or numbering.forks != outbox.forks:
            numbering, event["event_id"] = None, delivery_id()
        try:
            body = encode_event(event)
        except Exception:
            outbox.drop(UNWRITABLE, encode_event(own))
            return None
        number = None
        outbox.make_room()
        # Numbered last, so that the lock is not held while encoding and turns still queue in order.
        with outbox.lock:
            if numbering is not None:
                number, numbering.next = numbering.next, numbering.next + 1
                body = b'%b,"turn":%d}' % (body[:-1], number)
            self._ended = event.get("final") is True
            self._needs_end = not self._ended
            outbox.put(body)
        return number

    def call_started(self, agent: str, tool: str, call_id: str | None = None) -> None:
        """Says that a tool has begun, so that a hang is found. The turn with that `tool` ends it."""
        self._client.send(tagged(call_started(self.id, self.system, agent, tool, call_id), self._tags))

    def check(self) -> None:
        """Call it before each step. With `obey_halts`, raises RunHalted once an operator halts the run."""
        if (reason := self._client.halt_of(self.id, fresh=True)) is not None:
            raise RunHalted(self.id, Decision("halt", reason, ("operator",)))

    def outcome(self, success: bool) -> None:
        self._client.outcome(self.id, success, system=self.system)

    def end(self, error: BaseException | None = None, *, step_limit: bool = False) -> None:
        """Lets the run's findings resolve without waiting for it to go idle. It adds no turn."""
        ending = STEP_LIMIT if step_limit else ending_of(error)
        with self._outbox.lock:
            needed = self._needs_end or (ending is not None and not self._ended)
            self._needs_end, self._ended = False, True
        if needed:
            self._client.send(tagged(end_of_run(self.id, self.system, ending), self._tags))
        self._client.forget_halt(self.id)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.end(error)
