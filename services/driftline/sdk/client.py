"""Publishes turns in the background. Once made, a client never raises, nor waits on a dead server."""

import asyncio
import os
import time
import weakref
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self

from driftline.errors import DriftlineError
from driftline.events.turn import DEFAULT_SYSTEM
from driftline.log.settings import KafkaSettings
from driftline.sdk.connection import gateway_endpoint, over_http, over_kafka
from driftline.sdk.encoding import UNWRITABLE, encode_event
from driftline.sdk.events import delivery_id, new_id
from driftline.sdk.fields import Tags, merge_tags
from driftline.sdk.gates import Gates
from driftline.sdk.notices import logger
from driftline.sdk.outbox import Outbox, Stats
from driftline.sdk.run import Numbering, Run

if TYPE_CHECKING:
    # Only a client of Kafka needs a policy, and it loads every detector.
    from driftline.events.policy import Policy

_REMEMBERED_RUNS = 100_000


class BaseClient:
    """All that Client and AsyncClient share, which is everything that does not wait."""

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        kafka: str | KafkaSettings | None = None,
        policy: "Policy | None" = None,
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
            connection = over_http(url, token, policy)
        elif url is None:
            connection = over_kafka(kafka, policy)
        else:
            raise DriftlineError("give a client either a URL or kafka, not both")
        if obey_halts and kafka is not None and not os.environ.get("DRIFTLINE_URL"):
            raise DriftlineError("with kafka, obey_halts needs a gateway to ask: set DRIFTLINE_URL")
        self._gates = Gates(gateway_endpoint(url, token)) if obey_halts else None
        self.system = system
        self.tags = merge_tags({}, tags)
        self._numberings: OrderedDict[str, Numbering] = OrderedDict()
        limits = max_buffer_turns, max_buffer_bytes, exit_timeout_s, flush_on_sigterm
        self._outbox = Outbox(connection.name, connection.for_turns, *limits)
        self._outbox.start()
        self._outcomes = Outbox(connection.name, connection.for_outcomes, *limits)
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
        numbering = None if shared else Numbering(self._outbox.forks)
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
        return Run(
            self, self._outbox, run_id, system or self.system, task, merge_tags(self.tags, tags), numbering
        )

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
            self._outbox.drop(UNWRITABLE, b"")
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
