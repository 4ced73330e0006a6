"""Semantic drift, measured beside the fold with a sentence-embedding model."""

import asyncio
import contextlib
import logging
import threading
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from typing import Any, NamedTuple

from driftline.embedder import (
    check_source,
    is_installed,
    load_embedder,
    observation,
)
from driftline.errors import DriftlineError
from driftline.events.controls import Control, Embedding
from driftline.observer.step import Step
from driftline.processor.enrich import Enricher

logger = logging.getLogger(__name__)


class Job(NamedTuple):
    run_id: str
    turn: int
    agent: str
    task: str
    observation: str


class SemanticDrift:
    name = "embeddings"
    batch_size = 16
    queue_size = 4096

    def __init__(self, model: str, every_turn: bool) -> None:
        self._model = model
        self._every_turn = every_turn
        self._given_up = False

    def select(self, steps: Sequence[Step]) -> list[Job]:
        if self._given_up:
            return []
        jobs: list[Job] = []
        latest: dict[str, Job] = {}
        for step in steps:
            if (
                step.task is not None
                and step.turn.semantic_drift is None
                and (text := observation(step.turn))
            ):
                job = Job(step.turn.run_id, step.number, step.turn.agent, step.task, text)
                spec = step.policy.corridor
                if self._every_turn or (spec is not None and spec.max_semantic_drift is not None):
                    jobs.append(job)
                else:
                    latest[job.run_id] = job
        return [*jobs, *latest.values()]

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


def embedding_enricher(model: str, every_turn: bool = True) -> Enricher[Any] | None:
    """`model` is `auto` (on if the extra is installed), `off`, a folder or a name on the hub.

    Without `every_turn` it skips the turns that can change no summary, which is most of them.
    """
    if model == "off" or (model == "auto" and not is_installed()):
        return None
    check_source(model)
    return SemanticDrift(model, every_turn)
