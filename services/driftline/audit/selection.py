"""Which runs an audit is about."""

import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from driftline.errors import DriftlineError
from driftline.events.parsing import Arrival
from driftline.events.times import epoch_seconds

_AGO = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?)([smhd])")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


@dataclass(frozen=True)
class Selection:
    """A run that was active at any time between `since` and `until` is replayed whole."""

    run_id: str | None = None
    system: str | None = None
    since: float | None = None
    until: float | None = None
    among: frozenset[str] = frozenset()
    """Several runs. One alone is `run_id`, for which a log is read by key."""

    @classmethod
    def of(cls, runs: Iterable[str], system: str | None, since: str | None, until: str | None) -> Self:
        """From a command's options."""
        first, last = (parse_time(text) if text else None for text in (since, until))
        names = frozenset(runs)
        return (
            cls(min(names), system, first, last) if len(names) == 1 else cls(None, system, first, last, names)
        )

    @property
    def named_runs(self) -> frozenset[str]:
        return self.among if self.run_id is None else frozenset([self.run_id])

    @property
    def by_time(self) -> bool:
        return self.since is not None or self.until is not None

    def takes_name(self, run_id: str, system: str) -> bool:
        named = run_id in self.among if self.among else self.run_id in (None, run_id)
        return named and self.system in (None, system)

    def takes_time(self, started_at: float, updated_at: float) -> bool:
        return (self.since is None or updated_at >= self.since) and (
            self.until is None or started_at <= self.until
        )


def parse_time(text: str) -> float:
    """RFC 3339 (UTC unless it says otherwise), epoch seconds, or a time ago such as `90m` or `7d`."""
    if ago := _AGO.fullmatch(text):
        return time.time() - float(ago[1]) * _SECONDS[ago[2]]
    if (moment := epoch_seconds(text)) is None:
        raise DriftlineError(
            f"{text!r} is not a time: write 2026-03-01T12:00:00Z, epoch seconds, or 90m for 90 minutes ago"
        )
    return moment


def select_turns(arrivals: Iterable[Arrival], selection: Selection) -> Iterable[Arrival]:
    """The turns of the selected runs in files. Selecting by time goes through `arrivals` twice."""
    return arrivals if selection == Selection() else _selected(arrivals, selection)


def _selected(arrivals: Iterable[Arrival], selection: Selection) -> Iterator[Arrival]:
    timely = _runs_in_time(arrivals, selection) if selection.by_time else None
    for arrival in arrivals:
        turn = arrival.turn
        if selection.takes_name(turn.run_id, turn.system) and (timely is None or turn.run_id in timely):
            yield arrival


def _runs_in_time(arrivals: Iterable[Arrival], selection: Selection) -> set[str]:
    spans: dict[str, tuple[float, float]] = {}
    for arrival in arrivals:
        if (moment := epoch_seconds(arrival.turn.timestamp)) is not None:
            first, last = spans.get(arrival.turn.run_id, (moment, moment))
            spans[arrival.turn.run_id] = (min(first, moment), max(last, moment))
    if not spans:
        raise DriftlineError("no turn in these files has a timestamp, so they cannot be selected by time")
    return {run_id for run_id, span in spans.items() if selection.takes_time(*span)}
