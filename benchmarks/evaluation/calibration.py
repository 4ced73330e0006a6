"""How often a corridor fitted to half of a source's successful runs is breached by the other half."""

from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.evaluation.recorded import outcomes
from driftline.audit.calibration.fit import calibrate_runs, profile_runs
from driftline.events.parsing import validate_turn
from driftline.events.policy import CorridorSpec, Policy
from driftline.observer.detectors.corridor.corridor import LIMITS
from driftline.processor.enrich import Enrichers

RATE = 0.05
SPLITS = 500


class HeldOut(NamedTuple):
    runs: int
    signals: int
    default_breaches: int
    """The runs that breach the default limits."""
    breach_rate: float
    """The mean over random splits."""


def held_out(corpus: Path, source: str, enrichers: Enrichers = ()) -> HeldOut:
    turns = (turn for case in outcomes(corpus, (source,)) if not case.should_page for turn in case.turns)
    runs = list(profile_runs(map(validate_turn, turns), Policy(), enrichers).values())
    defaults = {name: getattr(CorridorSpec(), limit.key) for name, limit in LIMITS.items()}
    random, half, breaches = Random(0), (len(runs) + 1) // 2, 0
    for _ in range(SPLITS):
        random.shuffle(runs)
        limits = calibrate_runs(runs[:half], RATE).limits
        breaches += sum(run.breaches(limits) for run in runs[half:])
    default_breaches = sum(run.breaches(defaults) for run in runs)
    return HeldOut(len(runs), len(limits), default_breaches, breaches / SPLITS / (len(runs) - half))
