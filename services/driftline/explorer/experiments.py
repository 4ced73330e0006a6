"""Plays the lab's shipped scripts into the log, slowly enough to watch."""

import asyncio
import logging
import secrets
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Annotated, Any, Literal

import msgspec

from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from driftline.gateway.intake import prepare
from driftline.gateway.refusal import RefusedError
from driftline.lab.run import SYSTEM, resized, scripted_turns
from driftline.lab.script import Condition, Script, list_scripts
from driftline.log.base import Entry, Log, LogUnavailableError
from driftline.observer.detectors.belief.verdict import PLANNED_TURNS

logger = logging.getLogger(__name__)

MAX_EXPERIMENTS = 4
MAX_AGENTS = 64
MAX_TURNS = 10_000

_ATTEMPTS = 30
_RETRY_S = 1.0


class Experiment(msgspec.Struct, forbid_unknown_fields=True):
    script: str
    condition: Literal["raw", "sanitized", "both"] = "both"
    agents: Annotated[int, msgspec.Meta(ge=1, le=MAX_AGENTS)] | None = None
    turns: Annotated[int, msgspec.Meta(ge=1, le=MAX_TURNS)] | None = None
    turns_per_second: Annotated[float, msgspec.Meta(ge=1, le=100)] = 4
    page: bool = False
    """An experiment drifts on purpose, so it wakes nobody unless it is meant as a drill."""


class Lab:
    def __init__(self, log: Log, policy: Callable[[], Policy]) -> None:
        self._log = log
        self._policy = policy
        self._playing: dict[asyncio.Task[None], dict[Condition, str]] = {}

    @cached_property
    def scripts(self) -> dict[str, Script]:
        return {script.name: script for script in list_scripts()}

    async def start(self, experiment: Experiment) -> dict[Condition, str]:
        """The new runs' ids, once their first turns are durable."""
        script = self.scripts.get(experiment.script)
        if script is None:
            raise RefusedError(400, f"there is no shipped script named {experiment.script[:100]!r}")
        if len(self._playing) >= MAX_EXPERIMENTS:
            raise RefusedError(429, f"{MAX_EXPERIMENTS} experiments are running already; wait for one to end")
        both: list[Condition] = ["raw", "sanitized"]
        suffix = secrets.token_hex(4)
        run_ids = {
            condition: f"{script.name}.{condition}.{suffix}"
            for condition in both
            if experiment.condition in (condition, "both")
        }
        script = resized(script, experiment.agents, experiment.turns)
        marks: dict[str, Any] = {"tags": {PLANNED_TURNS: str(script.turns)}}
        if not experiment.page:
            marks["backfill"] = True
        runs = [scripted_turns(script, name, run_id) for name, run_id in run_ids.items()]
        rounds = ([self._entry(turn | marks) for turn in turns] for turns in zip(*runs, strict=True))
        opening = asyncio.create_task(self._log.append("turns", next(rounds)))
        playing = asyncio.create_task(self._play(opening, rounds, 1 / experiment.turns_per_second))
        self._playing[playing] = run_ids
        playing.add_done_callback(self._playing.pop)
        await asyncio.shield(opening)
        return run_ids

    def plays(self, run_id: str) -> bool:
        return any(run_id in run_ids.values() for run_ids in self._playing.values())

    async def stop(self, run_id: str) -> None:
        """Ends the experiment that the run belongs to, under both its conditions."""
        for playing, run_ids in self._playing.items():
            if run_id in run_ids.values():
                playing.cancel()
                await asyncio.wait([playing])
                end = {"system": SYSTEM, "agent": SYSTEM, "end_of_run": True}
                ends = [self._entry(end | {"run_id": each}) for each in run_ids.values()]
                return await self._log.append("turns", ends)
        raise RefusedError(409, "this server is not playing that experiment")

    async def close(self) -> None:
        for playing in self._playing:
            playing.cancel()
        await asyncio.gather(*self._playing, return_exceptions=True)

    def _entry(self, event: dict[str, Any]) -> Entry:
        return prepare(validate_turn(event), self._policy())

    async def _play(self, opening: asyncio.Task[None], rounds: Iterator[list[Entry]], pause_s: float) -> None:
        try:
            await opening
            for entries in rounds:
                await asyncio.sleep(pause_s)
                await self._append(entries)
        except LogUnavailableError as error:
            logger.warning("an experiment stopped early: %s", error)

    async def _append(self, entries: list[Entry]) -> None:
        """Turns are numbered, so one that is written twice counts once."""
        for _ in range(_ATTEMPTS - 1):
            try:
                return await self._log.append("turns", entries)
            except LogUnavailableError:
                await asyncio.sleep(_RETRY_S)
        return await self._log.append("turns", entries)
