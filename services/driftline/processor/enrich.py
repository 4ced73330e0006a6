"""Measurements that need a model. They run beside the fold, and come back to it through the log."""

import asyncio
import logging
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

import msgspec

from driftline.events.controls import Control, Judgement
from driftline.log.base import CONTROL, Entry, Log
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.exporter.collector import Exporter

logger = logging.getLogger(__name__)

Job = TypeVar("Job")


class Enricher(Protocol[Job]):
    name: str
    batch_size: int
    queue_size: int

    def select(self, steps: Sequence[Step]) -> list[Job]:
        """The work that these turns call for. It runs on the hot path, so it only picks."""

    async def measure(self, jobs: Sequence[Job]) -> list[Control]:
        """It must not block the event loop. If it raises, the turns stay unmeasured."""


def control_entries(controls: Sequence[Control]) -> list[Entry]:
    return [Entry(control.run_id.encode(), msgspec.json.encode(control), CONTROL) for control in controls]


class EnrichmentQueue(Generic[Job]):
    """When it is full the oldest jobs go, because the latest turns are the ones that can still page."""

    def __init__(self, enricher: Enricher[Job], log: Log, exporter: "Exporter") -> None:
        self._enricher = enricher
        self._log = log
        self._exporter = exporter
        self._jobs: deque[Job] = deque(maxlen=enricher.queue_size)
        self._has_jobs = asyncio.Event()

    def offer(self, steps: Sequence[Step]) -> None:
        if jobs := self._enricher.select(steps):
            if (excess := len(self._jobs) + len(jobs) - self._enricher.queue_size) > 0:
                self._exporter.count_enrichment(self._enricher.name, "dropped", excess)
            self._jobs.extend(jobs)
            self._has_jobs.set()

    async def run(self) -> None:
        name = self._enricher.name
        while True:
            await self._has_jobs.wait()
            jobs = [self._jobs.popleft() for _ in range(min(len(self._jobs), self._enricher.batch_size))]
            if not self._jobs:
                self._has_jobs.clear()
            try:
                controls = await self._enricher.measure(jobs)
                await self._log.append("turns", control_entries(controls))
            except Exception as error:
                logger.warning("%s left %d turns unmeasured: %s", name, len(jobs), error)
                controls = []
            measured = sum(map(_has_value, controls))
            self._exporter.count_enrichment(name, "measured", measured)
            self._exporter.count_enrichment(name, "failed", len(jobs) - measured)


def _has_value(control: Control) -> bool:
    return not isinstance(control, Judgement) or any(score is not None for score in control.scores.values())


Enrichers = Sequence[Enricher[Any]]
