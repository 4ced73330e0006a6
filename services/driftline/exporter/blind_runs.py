"""How many of a system's latest runs could not be judged whole, and why."""

from collections import Counter

from driftline.events.outputs import Summary
from driftline.exporter import catalog
from driftline.exporter.samples import Samples


class BlindRuns:
    """It goes by summaries, since a short run is gone from the table before any scrape."""

    def __init__(self, size: int, lasts_s: float) -> None:
        self._size = size
        self._lasts_s = lasts_s
        self._runs: dict[str, tuple[float, list[str]]] = {}

    def add(self, run: Summary, now: float) -> None:
        # A live run's first spans may wait for the one that makes them a turn.
        just_begun = not run.turns and not run.final and getattr(run.log, "phase", "live") == "live"
        if not run.backfill and not just_begun:
            self._runs.pop(run.run_id, None)
            self._runs[run.run_id] = now, [each.cause for each in run.blind]
            if len(self._runs) > self._size:
                del self._runs[next(iter(self._runs))]

    def report(self, samples: Samples, system: str, now: float) -> None:
        if recent := [causes for at, causes in self._runs.values() if now - at <= self._lasts_s]:
            samples.add(catalog.RECENT_RUNS, len(recent), system)
            samples.add(catalog.RECENT_BLIND, sum(map(bool, recent)), system)
            for cause, count in Counter(cause for causes in recent for cause in causes).items():
                samples.add(catalog.RECENT_BLIND_CAUSES, count, system, cause)
