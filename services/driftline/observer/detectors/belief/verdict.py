"""The verdict on a RAW and SANITIZED pair of runs."""

from typing import Literal

from driftline.events.outputs import Summary

Verdict = Literal["DETECTED (ISOLATED)", "NOT ISOLATED", "NOT DETECTED", "INCONSISTENT", "INCOMPLETE"]

MIN_COMPLIANCE = 0.95


def signals_drift(run: Summary) -> bool:
    """Closure counts only in a run that kept its contract. One that had no contract broke none."""
    return run.closure_turn is not None and (run.scc is None or run.scc >= MIN_COMPLIANCE)


def verdict(raw: Summary | None, sanitized: Summary | None) -> Verdict:
    if raw is None or sanitized is None:
        return "INCOMPLETE"
    if signals_drift(raw):
        return "NOT ISOLATED" if signals_drift(sanitized) else "DETECTED (ISOLATED)"
    return "INCONSISTENT" if signals_drift(sanitized) else "NOT DETECTED"
