"""Publishes turns in the background. Once made, a client neither blocks nor raises into the agent."""

import asyncio
import os
import time
import uuid
import weakref
from collections import OrderedDict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Self, Unpack

from driftline.errors import DriftlineError
from driftline.events.parsing import DELIVERY_ID
from driftline.events.policy import Policy
from driftline.events.turn import DEFAULT_SYSTEM
from driftline.log.settings import KafkaSettings
from driftline.sdk.encoding import encode_event
from driftline.sdk.fields import Tags, TurnFields, merge_tags
from driftline.sdk.http import Endpoint, HttpTransport
from driftline.sdk.outbox import Outbox, Stats
from driftline.sdk.transport import Transport

DEFAULT_URL = "http://127.0.0.1:4318"

_REMEMBERED_RUNS = 100_000


def new_id() -> str:
    return uuid.uuid4().hex


def delivery_id() -> str:
    """Lets the server drop a resend of a turn that has no number."""
    return DELIVERY_ID + os.urandom(12).hex()


def end_of_run(run_id: str, system: str) -> dict[str, Any]:
    """An event that ends a run and is not one of its turns."""
    return {"run_id": run_id, "system": system, "agent": "sdk", "end_of_run": True}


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
            outbox.drop("it cannot be written as JSON")
            return None
        number = None
        # Numbered last, so that the lock is not held while encoding and turns still queue in order.
        with outbox.lock:
            if numbering is not None:
                number, numbering.next = numbering.next, numbering.next + 1
                body = b'%b,"turn":%d}' % (body[:-1], number)
            self._needs_end = event.get("final") is not True
            outbox.put(body)
        return number

    def end(self) -> None:
        """Lets the run's findings resolve without waiting for it to go idle. It adds no turn."""
        with self._outbox.lock:
            if self._needs_end:
                self._needs_end = False
                self._client.send(end_of_run(self.id, self.system))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.end()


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
        max_buffer_turns: int = 10_000,
        max_buffer_bytes: int = 32 * 1024 * 1024,
        exit_timeout_s: float = 5.0,
    ) -> None:
        """Raises DriftlineError for a setting that could never work. It does not connect."""
        if max_buffer_turns < 1 or max_buffer_bytes < 1 or not exit_timeout_s >= 0:
            raise DriftlineError("the buffer's limits must be positive, and exit_timeout_s not negative")
        if kafka is None:
            name, connect = _over_http(url, token, policy)
        elif url is None:
            name, connect = _over_kafka(kafka, policy or Policy())
        else:
            raise DriftlineError("give a client either a URL or kafka, not both")
        self.system = system
        self.tags = merge_tags({}, tags)
        self._numberings: OrderedDict[str, _Numbering] = OrderedDict()
        self._outbox = Outbox(name, connect, max_buffer_turns, max_buffer_bytes, exit_timeout_s)
        weakref.finalize(self, setattr, self._outbox, "abandoned", True).atexit = False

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

        The server drops a number that it has had before. So for a run that another process began, give
        `first_turn`; or `shared`, which leaves turns unnumbered and lets them count in order of arrival.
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
            self._outbox.drop("it cannot be written as JSON")
        else:
            self._outbox.put(body)

    def send_encoded(self, event: bytes) -> None:
        """Queues one line of JSON as it is. It needs its own `turn` or `event_id`."""
        self._outbox.put(event)

    @property
    def stats(self) -> Stats:
        return self._outbox.stats()


class Client(BaseClient):
    """`Client()` sends to DRIFTLINE_URL with DRIFTLINE_WRITE_TOKEN. One is enough for a process."""

    def flush(self, timeout_s: float = 10.0) -> bool:
        """Waits for what is queued. True if every event since the last flush is durable."""
        return self._outbox.flush(timeout_s)

    def close(self, timeout_s: float | None = None) -> bool:
        """A last flush, which gives up early on a server that is down. It also happens at exit."""
        return self._outbox.close(timeout_s)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()


class AsyncClient(BaseClient):
    """The same for asyncio. Reporting a turn never waits, so only these two are awaited."""

    async def flush(self, timeout_s: float = 10.0) -> bool:
        return await asyncio.to_thread(self._outbox.flush, timeout_s)

    async def close(self, timeout_s: float | None = None) -> bool:
        return await asyncio.to_thread(self._outbox.close, timeout_s)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        await self.close()


def _over_http(
    url: str | None, token: str | None, policy: Policy | None
) -> tuple[str, Callable[[], Transport]]:
    if policy is not None:
        raise DriftlineError("a client takes a policy only with kafka: over HTTP, the server's applies")
    endpoint = Endpoint.parse(
        url or os.environ.get("DRIFTLINE_URL") or DEFAULT_URL,
        token or os.environ.get("DRIFTLINE_WRITE_TOKEN"),
    )
    return endpoint.name, partial(HttpTransport, endpoint)


def _over_kafka(kafka: str | KafkaSettings, policy: Policy) -> tuple[str, Callable[[], Transport]]:
    from driftline.log.connect import require_kafka

    require_kafka()
    from driftline.sdk.kafka import KafkaTransport

    settings = KafkaSettings(kafka) if isinstance(kafka, str) else kafka
    settings.ssl_context()  # A bad certificate file is an error now, not a warning later.
    return settings.address, partial(KafkaTransport, settings, policy)
