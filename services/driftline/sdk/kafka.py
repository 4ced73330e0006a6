"""Batches straight to the turns topic, redacted and clipped as the gateway would."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import ParamSpec, TypeVar

import msgspec
import orjson

from driftline.audit.in_force import RecordedPolicy
from driftline.errors import DriftlineError
from driftline.events.acts import Outcome
from driftline.events.parsing import InvalidTurnError, parse_turn
from driftline.events.policy import Policy
from driftline.gateway.intake import prepare
from driftline.gateway.privacy import logged_run_id
from driftline.gateway.run_privacy import RunPrivacy
from driftline.log.base import Entry, Log, Stream
from driftline.log.kafka import KafkaLog
from driftline.log.settings import KafkaSettings
from driftline.sdk.transport import Receipt, UnavailableError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class _InlineExecutor(ThreadPoolExecutor):
    """Python closes thread pools before exit handlers run, and the last flush must still look up hosts."""

    def submit(
        self, call: Callable[Parameters, Result], /, *args: Parameters.args, **kwargs: Parameters.kwargs
    ) -> Future[Result]:
        future: Future[Result] = Future()
        try:
            future.set_result(call(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class KafkaTransport:
    """Without a policy it follows the processors', so that text which they would redact is not logged."""

    stream: Stream = "turns"

    def __init__(self, settings: KafkaSettings, policy: Policy | None) -> None:
        self._settings = settings
        self._policy = policy or Policy()
        self._in_force: RecordedPolicy | None = None
        self._runs: RunPrivacy | None = None
        self._follows = policy is None
        self._log: Log | None = None
        # Not the application's choice of loop: uvloop's state is shared with a forked child.
        self._loop = asyncio.SelectorEventLoop()
        self._loop.set_default_executor(_InlineExecutor())

    def send(self, events: Sequence[bytes]) -> Receipt:
        try:
            return self._loop.run_until_complete(self._send(events))
        except DriftlineError as error:
            raise UnavailableError(str(error)) from None

    async def _send(self, events: Sequence[bytes]) -> Receipt:
        log = self._log = self._log or await KafkaLog.open(self._settings)
        if self._follows:
            self._in_force = self._in_force or RecordedPolicy(log)
            try:
                self._policy = await self._in_force.latest()
            except DriftlineError as error:
                raise DriftlineError(
                    f"cannot read the policy in force, so give the client one: {error}"
                ) from None
        entries, rejections = [], {}
        for index, event in enumerate(events):
            try:
                entries.append(self._entry(event))
            except InvalidTurnError as error:
                rejections[index] = str(error)
        if self.stream == "turns":
            # A file's turn may name no system, and its spans may cross services.
            if self._runs is None or self._runs.policy is not self._policy:
                self._runs = RunPrivacy(log, self._policy)
            entries = await self._runs.protect(entries, {})
        await log.append(self.stream, entries)
        return Receipt(rejections, unread=rejections.keys())

    def _entry(self, event: bytes) -> Entry:
        return prepare(parse_turn(event), self._policy)

    def close(self) -> None:
        if self._log is not None:
            with suppress(DriftlineError):
                self._loop.run_until_complete(self._log.close())
        self._loop.close()


class KafkaOutcomes(KafkaTransport):
    stream = "acts"

    def _entry(self, event: bytes) -> Entry:
        given = orjson.loads(event)
        run_id = logged_run_id(given["run_id"], self._policy.for_system(given["system"]).privacy)
        return Entry(
            run_id.encode(), msgspec.json.encode(Outcome(given["success"], run_id=run_id, at=time.time()))
        )
