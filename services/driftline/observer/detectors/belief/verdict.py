"""The verdict on a RAW and SANITIZED pair of runs."""

from typing import Literal

import msgspec

from driftline.events.outputs import Summary

Verdict = Literal["DETECTED (ISOLATED)", "NOT ISOLATED", "NOT DETECTED", "INCONSISTENT", "INCOMPLETE"]

MIN_COMPLIANCE = 0.95

_MEANINGS: dict[Verdict, str] = {
    "DETECTED (ISOLATED)": "only the RAW run reached closure, so reinjection drives the drift",
    "NOT ISOLATED": "both runs reached closure, so reinjection alone does not explain it",
    "NOT DETECTED": "neither run reached closure while keeping its contract",
    "INCONSISTENT": "only the SANITIZED run reached closure",
    "INCOMPLETE": "one of the two runs is missing",
}


class Comparison(msgspec.Struct):
    verdict: Verdict
    reason: str
    notes: list[str]


def signals_drift(run: Summary) -> bool:
    """Closure counts only in a run that kept its contract. One that had no contract broke none."""
    return run.closure_turn is not None and (run.scc is None or run.scc >= MIN_COMPLIANCE)


def verdict(raw: Summary | None, sanitized: Summary | None) -> Verdict:
    if raw is None or sanitized is None:
        return "INCOMPLETE"
    if signals_drift(raw):
        return "NOT ISOLATED" if signals_drift(sanitized) else "DETECTED (ISOLATED)"
    return "INCONSISTENT" if signals_drift(sanitized) else "NOT DETECTED"


def compare_runs(raw: Summary | None, sanitized: Summary | None) -> Comparison:
    found, notes = verdict(raw, sanitized), []
    for name, run in (("RAW", raw), ("SANITIZED", sanitized)):
        if run and not run.belief_coverage:
            notes.append(f"{name} gave no confidence, so closure could not be seen in it.")
        elif run and run.closure_turn is not None and not signals_drift(run):
            notes.append(
                f"The closure in {name} does not count: only {run.scc:.1%} of its turns kept the contract."
            )
    return Comparison(found, _MEANINGS[found], notes)
