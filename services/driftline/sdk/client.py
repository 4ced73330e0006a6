"""Publishes turns in the background. Once made, a client never raises, nor waits on a dead server."""

import asyncio
import os
import time
import weakref
from collections import OrderedDict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Self, Unpack

from driftline.errors import DriftlineError
from driftline.events.policy import Policy
from driftline.events.turn import DEFAULT_SYSTEM
from driftline.log.settings import KafkaSettings
from driftline.sdk.decision import Decision, RunHalted
from driftline.sdk.encoding import encode_event
from driftline.sdk.events import STEP_LIMIT, call_started, delivery_id, end_of_run, ending_of, new_id
from driftline.sdk.fields import Tags, TurnFields, merge_tags
from driftline.sdk.gates import Gates
from driftline.sdk.http import Endpoint, HttpTransport
from driftline.sdk.notices import logger
from driftline.sdk.outbox import Outbox, Stats
from driftline.sdk.transport import Transport

DEFAULT_URL = "http://127.0.0.1:4318"

_UNWRITABLE = "it cannot be written as JSON"
_REMEMBERED_RUNS = 100_000


class _Numbering:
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
        run_id: str,
        system: str,
        task: str | None,
        tags: Tags,
        numbering: _Numbering | None,
    ) -> None:
        self.id = run_id
        self.system = system
        self._tags = tags
        self._client = client
        self._outbox = client._outbox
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
            outbox.drop(_UNWRITABLE, encode_event(own))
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
        self._announce(call_started(self.id, self.system, agent, tool, call_id))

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
            self._announce(end_of_run(self.id, self.system, ending))
        self._client.forget_halt(self.id)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.end(error)

    def _announce(self, event: dict[str, Any]) -> None:
        self._client.send(event | {"tags": self._tags} if self._tags else event)


class BaseClient:
    """All that Client and AsyncClient share, which is everything that does not wait."""

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        kafka: str | KafkaSettings | None = None,
        policy: Policy | None = None,
        system: str = DEFAULT_SYSTEM,
        tags: Tags | None = None,
        obey_halts: bool = False,
        max_buffer_turns: int = 100_000,
        max_buffer_bytes: int = 32 * 1024 * 1024,
        exit_timeout_s: float = 5.0,
        flush_on_sigterm: bool = True,
    ) -> None:
        """Raises DriftlineError for a setting that could never work. It does not connect."""
        if max_buffer_turns < 1 or max_buffer_bytes < 1 or not exit_timeout_s >= 0:
            raise DriftlineError("the buffer's limits must be positive, and exit_timeout_s not negative")
        if kafka is None:
            name, turns, outcomes = _over_http(url, token, policy)
        elif url is None:
            name, turns, outcomes = _over_kafka(kafka, policy)
        else:
            raise DriftlineError("give a client either a URL or kafka, not both")
        if obey_halts and kafka is not None and not os.environ.get("DRIFTLINE_URL"):
            raise DriftlineError("with kafka, obey_halts needs a gateway to ask: set DRIFTLINE_URL")
        self._gates = Gates(_endpoint(url, token)) if obey_halts else None
        self.system = system
        self.tags = merge_tags({}, tags)
        self._numberings: OrderedDict[str, _Numbering] = OrderedDict()
        limits = max_buffer_turns, max_buffer_bytes, exit_timeout_s, flush_on_sigterm
        self._outbox = Outbox(name, turns, *limits)
        self._outbox.start()
        self._outcomes = Outbox(name, outcomes, *limits)
        weakref.finalize(self, _abandon, self._outbox, self._outcomes, self._gates).atexit = False

    def run(
        self,
        run_id: str | None = None,
        *,
        task: str | None = None,
        system: str | None = None,
        tags: Tags | None = None,
        first_turn: int | None = None,
        shared: bool = False,
    ) -> Run:
        """Starts a run, or carries on with one that this client has seen.

        For a run that another process began, give `first_turn`; or `shared`, which leaves turns unnumbered
        and lets them count in order of arrival.
        """
        numbering = None if shared else _Numbering(self._outbox.forks)
        if numbering and run_id is not None:
            with self._outbox.lock:
                if first_turn is None:
                    numbering = self._numberings.pop(str(run_id), numbering)
                self._numberings[str(run_id)] = numbering
                if len(self._numberings) > _REMEMBERED_RUNS:
                    self._numberings.popitem(last=False)
        if numbering and first_turn is not None:
            numbering.next = int(first_turn)
        run_id = new_id() if run_id is None else str(run_id)
        return Run(self, run_id, system or self.system, task, merge_tags(self.tags, tags), numbering)

    def send(self, event: Mapping[str, Any]) -> None:
        """Queues a whole turn event. Without `turn` it gets an `event_id`, so that a retry counts once."""
        try:
            own = {"system": self.system, **event}
            if self.tags:
                own["tags"] = merge_tags(self.tags, own.get("tags"))
            if own.get("turn") is None and own.get("event_id") is None:
                own["event_id"] = delivery_id()
            body = encode_event(own)
        except Exception:
            self._outbox.drop(_UNWRITABLE, b"")
        else:
            self.send_encoded(body)

    def send_encoded(self, event: bytes) -> None:
        """Queues one line of JSON as it is. It needs its own `turn` or `event_id`."""
        self._outbox.make_room()
        self._outbox.put(event)

    def outcome(self, run_id: str, success: bool, *, system: str | None = None) -> None:
        """Queues whether a run succeeded, however long ago it ended."""
        if isinstance(success, str) or success not in (True, False):
            logger.warning("driftline ignored the outcome of run %r: it must be True or False", run_id)
            return
        outcome = {"run_id": str(run_id), "system": system or self.system, "success": bool(success)}
        self._outcomes.make_room()
        self._outcomes.put(encode_event(outcome))

    def halt_of(self, run_id: str, *, fresh: bool = False) -> str | None:
        """With `obey_halts`, the reason for which an operator has halted the run."""
        return None if self._gates is None else self._gates.reason(run_id, fresh=fresh)

    def forget_halt(self, run_id: str) -> None:
        if self._gates is not None:
            self._gates.forget(run_id)

    @property
    def obeys_halts(self) -> bool:
        return self._gates is not None

    @property
    def stats(self) -> Stats:
        return self._outbox.stats()

    def _wait(self, step: Callable[[Outbox, float], bool], timeout_s: float) -> bool:
        deadline = time.monotonic() + timeout_s
        return step(self._outbox, timeout_s) & step(self._outcomes, max(0.0, deadline - time.monotonic()))

    def _close(self, timeout_s: float | None) -> bool:
        if self._gates is not None:
            self._gates.close()
        return self._wait(Outbox.close, self._outbox.exit_timeout_s if timeout_s is None else timeout_s)


class Client(BaseClient):
    """`Client()` sends to DRIFTLINE_URL with DRIFTLINE_WRITE_TOKEN. One is enough for a process."""

    def flush(self, timeout_s: float = 10.0) -> bool:
        """Waits for what is queued. True if every event since the last flush is durable."""
        return self._wait(Outbox.flush, timeout_s)

    def close(self, timeout_s: float | None = None) -> bool:
        """A last flush, which gives up early on a server that is down. It also happens at exit."""
        return self._close(timeout_s)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()


class AsyncClient(BaseClient):
    """The same for asyncio. Reporting a turn never waits, so only these two are awaited."""

    async def flush(self, timeout_s: float = 10.0) -> bool:
        return await asyncio.to_thread(self._wait, Outbox.flush, timeout_s)

    async def close(self, timeout_s: float | None = None) -> bool:
        return await asyncio.to_thread(self._close, timeout_s)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        await self.close()


def _abandon(turns: Outbox, outcomes: Outbox, gates: Gates | None) -> None:
    turns.abandon()
    outcomes.abandon()
    if gates is not None:
        gates.close()


_Route = tuple[str, Callable[[], Transport], Callable[[], Transport]]
"""Its name, and how to connect for turns and for outcomes."""


def _endpoint(url: str | None, token: str | None) -> Endpoint:
    return Endpoint.parse(
        url or os.environ.get("DRIFTLINE_URL") or DEFAULT_URL,
        token or os.environ.get("DRIFTLINE_WRITE_TOKEN"),
    )


def _over_http(url: str | None, token: str | None, policy: Policy | None) -> _Route:
    if policy is not None:
        raise DriftlineError("a client takes a policy only with kafka: over HTTP, the server's applies")
    endpoint = _endpoint(url, token)
    return endpoint.name, partial(HttpTransport, endpoint), partial(HttpTransport, endpoint, "/v1/outcomes")


def _over_kafka(kafka: str | KafkaSettings, policy: Policy | None) -> _Route:
    from driftline.log.connect import require_kafka

    require_kafka()
    from driftline.sdk.kafka import KafkaOutcomes, KafkaTransport

    settings = KafkaSettings(kafka) if isinstance(kafka, str) else kafka
    settings.ssl_context()  # A bad certificate file is an error now, not a warning later.
    return (
        settings.address,
        partial(KafkaTransport, settings, policy),
        partial(KafkaOutcomes, settings, policy),
    )
