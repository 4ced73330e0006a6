"""Batches straight to the turns topic, redacted and clipped as the gateway would."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import ParamSpec, TypeVar

from driftline.errors import DriftlineError
from driftline.events.parsing import InvalidTurnError, parse_turn
from driftline.events.policy import Policy
from driftline.gateway.intake import prepare
from driftline.log.base import Entry, Log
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
    def __init__(self, settings: KafkaSettings, policy: Policy) -> None:
        self._settings = settings
        self._policy = policy
        self._log: Log | None = None
        # Not the application's choice of loop: uvloop's state is shared with a forked child.
        self._loop = asyncio.SelectorEventLoop()
        self._loop.set_default_executor(_InlineExecutor())

    def send(self, events: Sequence[bytes]) -> Receipt:
        entries, rejections = [], {}
        for index, event in enumerate(events):
            try:
                entries.append(prepare(parse_turn(event), self._policy))
            except InvalidTurnError as error:
                rejections[index] = str(error)
        try:
            if entries:
                self._loop.run_until_complete(self._append(entries))
        except DriftlineError as error:
            raise UnavailableError(str(error)) from None
        return Receipt(rejections)

    async def _append(self, entries: Sequence[Entry]) -> None:
        if self._log is None:
            self._log = await KafkaLog.open(self._settings)
        await self._log.append("turns", entries)

    def close(self) -> None:
        if self._log is not None:
            with suppress(DriftlineError):
                self._loop.run_until_complete(self._log.close())
        self._loop.close()
