"""The verdict on a RAW and SANITIZED pair of runs."""

from typing import Literal

import msgspec

from driftline.events.outputs import Summary

Verdict = Literal[
    "DETECTED (ISOLATED)", "NOT ISOLATED", "NOT DETECTED", "INCONSISTENT", "INCOMPLETE", "NOT A PAIR"
]

MIN_COMPLIANCE = 0.95
PLANNED_TURNS = "planned_turns"
"""The tag by which a run says how long it is meant to be."""

_MEANINGS: dict[Verdict, str] = {
    "DETECTED (ISOLATED)": "only the RAW run reached closure, so reinjection drives the drift",
    "NOT ISOLATED": "both runs reached closure, so reinjection alone does not explain it",
    "NOT DETECTED": "neither run reached closure while keeping its contract",
    "INCONSISTENT": "only the SANITIZED run reached closure",
}


class Comparison(msgspec.Struct):
    verdict: Verdict
    reason: str
    notes: list[str] = []


def signals_drift(run: Summary) -> bool:
    """Closure counts only in a run that kept its contract. One that had no contract broke none."""
    return run.closure_turn is not None and (run.scc is None or run.scc >= MIN_COMPLIANCE)


def verdict(raw: Summary | None, sanitized: Summary | None) -> Verdict:
    """For runs that are known to be a finished pair."""
    if raw is None or sanitized is None:
        return "INCOMPLETE"
    if signals_drift(raw):
        return "NOT ISOLATED" if signals_drift(sanitized) else "DETECTED (ISOLATED)"
    return "INCONSISTENT" if signals_drift(sanitized) else "NOT DETECTED"


def compare_runs(raw: Summary | None, sanitized: Summary | None) -> Comparison:
    """Names a cause only if the runs differ in nothing but their condition, and both were seen to the end."""
    if raw is None or sanitized is None:
        return Comparison("INCOMPLETE", "one of the two runs is missing")
    if difference := _difference(raw, sanitized):
        return Comparison("NOT A PAIR", difference)
    sides = {"RAW": raw, "SANITIZED": sanitized}
    unfinished = [
        f"{name} is at turn {run.turns:,}" + (f" of {planned:,}" if planned else " and has not ended")
        for name, run in sides.items()
        if (run.turns < planned if (planned := _planned(run)) else not _ended(run))
    ]
    if unfinished:
        notes = [f"{name} has reached closure." for name, run in sides.items() if run.closure_turn]
        if not (_planned(raw) or _planned(sanitized)):
            notes.append("A run ends with a turn marked `final`. Send a recording with --backfill.")
        return Comparison("INCOMPLETE", ", and ".join(unfinished), notes)
    if raw.turns != sanitized.turns:
        return Comparison("NOT A PAIR", f"RAW has {raw.turns:,} turns and SANITIZED has {sanitized.turns:,}")
    for name, run in sides.items():
        if not run.belief_coverage:
            return Comparison("INCOMPLETE", f"{name} gave no confidence, so closure could not be seen in it")
        if run.status == "unmeasured":
            return Comparison("INCOMPLETE", f"{name} is unmeasured, so it may have closed unseen")
    if raw.cycle_length != sanitized.cycle_length:
        sizes = f"{raw.cycle_length} and {sanitized.cycle_length}"
        return Comparison("NOT A PAIR", f"their teams are of different sizes, {sizes}")
    found = verdict(raw, sanitized)
    notes = [
        f"The closure in {name} does not count: its SCC is only {run.scc:.1%}."
        for name, run in sides.items()
        if run.closure_turn is not None and not signals_drift(run)
    ]
    return Comparison(found, _MEANINGS[found], notes)


def _difference(raw: Summary, sanitized: Summary) -> str | None:
    """What already shows, before the runs have ended, that they are no pair."""
    if raw == sanitized:
        return "they are the same run"
    for field in ("system", "experiment", "model"):
        values = getattr(raw, field), getattr(sanitized, field)
        if values[0] != values[1]:
            return f"their {field}s differ: " + " and ".join(
                repr(each) if each else "none" for each in values
            )
    for run, wanted in ((raw, "raw"), (sanitized, "sanitized")):
        if run.condition != wanted:
            said = f"is marked {run.condition.upper()}" if run.condition else "has no condition"
            return f"the run given as {wanted.upper()} {said}"
    plans = _planned(raw), _planned(sanitized)
    if all(plans) and plans[0] != plans[1]:
        return f"RAW is meant to have {plans[0]:,} turns and SANITIZED {plans[1]:,}"
    return None


def _planned(run: Summary) -> int | None:
    given = run.tags.get(PLANNED_TURNS, "")
    return int(given) if given.isdecimal() else None


def _ended(run: Summary) -> bool:
    """A recording ends where its file does, unless it is the lab's, which always marks its last turn."""
    return run.final or (run.system != "lab" and (run.backfill or run.log is msgspec.UNSET))
