"""A sender that, like a real one, repeats a request until it is acknowledged, and remembers what was."""

import asyncio
import contextlib
import itertools
import random
from collections.abc import AsyncIterator, Iterator

import httpx
import orjson

from benchmarks.workloads import Event, belief_run
from driftline.log.base import Entry, Log, LogUnavailableError

_LIVE_RUNS = 30
_TURNS_A_RUN = 120
_PAUSE_S = 0.1


class Load:
    def __init__(self, url: str, log: Log | None, seed: int) -> None:
        """With a log, some runs go straight to it without a key, so that workers must forward them."""
        self.acknowledged: dict[str, list[Event]] = {}
        self.refusals = 0
        self.in_request = asyncio.Event()
        self._url = url
        self._log = log
        self._chance = random.Random(seed)
        self._ids = itertools.count()
        self._live = [self._new_run(self._chance.randint(20, _TURNS_A_RUN)) for _ in range(_LIVE_RUNS)]

    def _new_run(self, turns: int) -> Iterator[Event]:
        index = next(self._ids)
        style = ("numbered", "unnumbered", "keyless" if self._log else "numbered")[index % 3]
        for event in itertools.islice(belief_run(f"{style}-{index}", index % 4 == 0, index), turns):
            if style == "unnumbered":
                event["event_id"] = str(event.pop("turn"))
            yield event

    def _next_turns(self) -> list[Event]:
        turns = []
        for slot, run in enumerate(self._live):
            if (turn := next(run, None)) is None:
                self._live[slot] = self._new_run(_TURNS_A_RUN)
            else:
                turns.append(turn)
        return turns

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """On leaving, the request in flight has been acknowledged."""
        stop = asyncio.Event()
        sending = asyncio.create_task(self._send_until(stop))
        try:
            yield
            stop.set()
            await asyncio.wait_for(sending, 180)
        finally:
            sending.cancel()

    async def _send_until(self, stop: asyncio.Event) -> None:
        async with httpx.AsyncClient(timeout=30, trust_env=False) as http:
            while not stop.is_set():
                turns = self._next_turns()
                while not await self._send(http, turns):
                    self.refusals += 1
                    await asyncio.sleep(_PAUSE_S)
                for turn in turns:
                    self.acknowledged.setdefault(turn["run_id"], []).append(turn)
                await asyncio.sleep(_PAUSE_S)

    async def _send(self, http: httpx.AsyncClient, turns: list[Event]) -> bool:
        keyless = [turn for turn in turns if turn["run_id"].startswith("keyless")]
        posted = [turn for turn in turns if turn not in keyless]
        try:
            if self._log is not None:
                partition = self._chance.randrange(self._log.partitions)
                await self._log.append(
                    "turns", [Entry(None, orjson.dumps(turn)) for turn in keyless], partition
                )
            self.in_request.set()
            reply = await http.post(f"{self._url}/v1/turns", content=orjson.dumps(posted))
        except (httpx.TransportError, LogUnavailableError):
            return False
        finally:
            self.in_request.clear()
        if reply.status_code in (429, 503):
            return False
        if reply.raise_for_status().json()["accepted"] != len(posted):
            raise AssertionError(f"valid turns were rejected: {reply.text}")
        return True
