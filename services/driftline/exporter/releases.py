"""What the runs of each of a system's latest releases add up to."""

from collections import Counter, defaultdict

from driftline.events.outputs import Summary
from driftline.exporter import catalog
from driftline.exporter.samples import Samples
from driftline.observer.state import KINDS

MAX_RELEASES = 5

Totals = dict[str, float]
"""By a measure's name or a finding's kind. Run state stores it, so the names must stay."""

_MEASURES = {
    "runs": catalog.RELEASE_RUNS,
    "flagged": catalog.RELEASE_FLAGGED,
    "turns": catalog.RELEASE_TURNS,
    "tokens": catalog.RELEASE_TOKENS,
    "cost": catalog.RELEASE_COST,
    "tool_calls": catalog.RELEASE_TOOL_CALLS,
    "tool_errors": catalog.RELEASE_TOOL_ERRORS,
}


def _totals(run: Summary) -> Totals:
    totals: Totals = {
        "runs": 1,
        "flagged": int(bool(run.findings)),
        "turns": run.turns,
        "tokens": run.tokens or 0,
        "tool_calls": run.tool_calls,
        "tool_errors": sum(failed for _, failed in run.tools.values()),
    }
    if run.cost_usd is not None:
        totals["cost"] = run.cost_usd
    return totals | Counter(finding.kind for finding in run.findings)


class _Release:
    def __init__(self, now: float) -> None:
        self.first_at = self.last_at = now
        # rate() misses a series' first value.
        self.totals = defaultdict[str, float](float, dict.fromkeys(KINDS, 0))


class Releases:
    def __init__(self) -> None:
        self._releases: dict[str, _Release] = {}

    def add(self, run: Summary, counted: Totals | None, now: float) -> Totals | None:
        """Counts what the run has gained since `counted`, and returns what has now been counted of it."""
        if run.backfill or not (name := run.tags.get("release")) or (totals := _totals(run)) == counted:
            return counted
        if (release := self._releases.get(name)) is None:
            if len(self._releases) >= MAX_RELEASES:
                del self._releases[min(self._releases, key=lambda each: self._releases[each].last_at)]
            release = self._releases[name] = _Release(now)
        release.last_at = now
        for measure, total in totals.items():
            release.totals[measure] += max(0, total - (counted or {}).get(measure, 0))
        return totals

    def report(self, samples: Samples, system: str) -> None:
        for name, release in self._releases.items():
            samples.add(catalog.RELEASE_FIRST_SEEN, release.first_at, system, name)
            samples.add(catalog.RELEASE_LAST_SEEN, release.last_at, system, name)
            for measure, total in release.totals.items():
                if measure in _MEASURES:
                    samples.add(_MEASURES[measure], total, system, name)
                else:
                    samples.add(catalog.RELEASE_FINDINGS, total, system, name, measure)
