"""Semantic drift, measured beside the fold with a sentence-embedding model."""

import asyncio
import contextlib
import logging
import threading
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from typing import Any, NamedTuple

import orjson

from driftline.errors import DriftlineError
from driftline.events.controls import Control, Embedding
from driftline.events.turn import Turn
from driftline.observer.corridor import MAX_TEXT_CHARS
from driftline.observer.fingerprint import REDACTED
from driftline.observer.step import Step
from driftline.processor.embedder import Embedder, check_source, is_installed, load_embedder
from driftline.processor.enrich import Enricher

__all__ = ["Embedder", "embedding_enricher", "load_embedder", "observation"]

logger = logging.getLogger(__name__)


class Job(NamedTuple):
    run_id: str
    turn: int
    agent: str
    task: str
    observation: str


def observation(turn: Turn) -> str | None:
    """The start of what the turn observed: its tool's result, else its output. None if that is hidden."""
    if turn.content in ("missing", "redacted"):
        return None
    for value in (None if turn.tool is None else turn.tool.result, turn.output):
        if value is not None:
            text = (
                value if isinstance(value, str) else orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()
            )
            if text := text.lstrip()[:MAX_TEXT_CHARS]:
                return None if text == REDACTED else text
    return None


class SemanticDrift:
    name = "embeddings"
    batch_size = 16
    queue_size = 4096

    def __init__(self, model: str) -> None:
        self._model = model
        self._given_up = False

    def select(self, steps: Sequence[Step]) -> list[Job]:
        if self._given_up:
            return []
        return [
            Job(step.turn.run_id, step.number, step.turn.agent, step.task, text)
            for step in steps
            if step.task is not None and step.turn.semantic_drift is None and (text := observation(step.turn))
        ]

    async def measure(self, jobs: Sequence[Job]) -> list[Control]:
        if self._given_up:
            return []
        result: Future[list[Control]] = Future()
        # A pool's thread would keep the process from stopping for as long as a download hangs.
        threading.Thread(target=self._work, args=(jobs, result), name="embeddings", daemon=True).start()
        try:
            return await asyncio.wrap_future(result)
        except DriftlineError as error:
            if self._model != "auto":
                raise
            self._given_up = True
            logger.warning("semantic drift stays unmeasured: %s", error)
            return []

    def _work(self, jobs: Sequence[Job], result: Future[list[Control]]) -> None:
        with contextlib.suppress(InvalidStateError):  # Nobody waits for a cancelled result.
            try:
                drift = load_embedder(self._model).drift
                result.set_result(
                    [
                        Embedding(run_id=run_id, turn=turn, agent=agent, semantic_drift=drift(task, text))
                        for run_id, turn, agent, task, text in jobs
                    ]
                )
            except Exception as error:
                result.set_exception(error)


def embedding_enricher(model: str) -> Enricher[Any] | None:
    """`model` is `auto` (on if the extra is installed), `off`, a folder or a name on the hub."""
    if model == "off" or (model == "auto" and not is_installed()):
        return None
    check_source(model)
    return SemanticDrift(model)
