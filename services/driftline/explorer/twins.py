"""Which RAW run and which SANITIZED run of an experiment belong together."""

from collections.abc import Sequence
from typing import NamedTuple


class Candidate(NamedTuple):
    run_id: str
    condition: str
    team: int | None


def twins(runs: Sequence[Candidate]) -> dict[str, str]:
    """Each run's twin, both ways. `runs` are one experiment's, in the order in which they began.

    Ids that differ only in naming the condition are twins. So are two of the rest, of one team size and
    opposite conditions, that began one after the other.
    """
    found: dict[str, str] = {}
    controls = {_stem(run): run.run_id for run in runs if run.condition == "sanitized"}
    for run in runs:
        if run.condition == "raw" and (control := controls.pop(_stem(run), None)) is not None:
            found |= {run.run_id: control, control: run.run_id}
    waiting: dict[int | None, Candidate] = {}
    for run in runs:
        before = waiting.pop(run.team, None)
        if run.run_id in found:
            continue
        if before is not None and before.condition != run.condition:
            found |= {run.run_id: before.run_id, before.run_id: run.run_id}
        else:
            waiting[run.team] = run
    return found


def _stem(run: Candidate) -> str:
    return run.run_id.casefold().replace("sanitized", "raw")
