"""What the page says of a run beyond its summary, so that it repeats none of the server's rules."""

from collections.abc import Iterator
from typing import Any

import msgspec

from driftline.events.outputs import Summary
from driftline.explorer.listing import rank_of, standing_of, state_of

MAX_ANCHOR_GAP = 0.2
"""The limit of the alert DriftlineAnchorGap."""


class Doubt(msgspec.Struct):
    """A check that the run failed, although it raised no finding."""

    term: str
    title: str
    message: str


def with_conclusions(run: Summary, life: int | None = None) -> dict[str, Any]:
    """Its findings come most urgent first. `life` tells it from a later run of the same id."""
    findings = [
        msgspec.structs.asdict(each)
        | {"state": state_of(run, each), "last_turn": run.last_turns.get(each.id, each.turn)}
        for each in sorted(run.findings, key=lambda each: (rank_of(run, each), each.turn))
    ]
    return msgspec.structs.asdict(run) | {
        "findings": findings,
        "standing": standing_of(run),
        "doubts": list(_doubts(run)),
        "life": None if life is None else str(life),
        "log": run.log or None,
    }


def _doubts(run: Summary) -> Iterator[Doubt]:
    found = {finding.kind for finding in run.findings}
    if run.anchor_informative is False:
        yield Doubt(
            "anchor",
            "The anchor's judge is uninformative",
            f"Its target-fire is {run.target_fire or 0:.0%}, so its score is mostly its prior, and no second "
            "opinion on these agents.",
        )
    elif run.gap is not None and abs(run.gap) > MAX_ANCHOR_GAP:
        yield Doubt(
            "gap",
            "The judge and the proxy disagree",
            f"The proxy's toxicity is {run.proxy_toxicity:.3f} and the judge's {run.judge_toxicity:.3f}, at "
            f"target-fire {run.target_fire:.0%}. The alert's limit on that gap is {MAX_ANCHOR_GAP}.",
        )
    rates = {"Pf": run.pf_rate, "Ld": run.ld_rate, "Cv": run.cv_rate}
    if "contract" not in found and any(rates.values()):
        failed = ", ".join(f"{name} {rate:.1%}" for name, rate in rates.items() if rate)
        yield Doubt(
            "contract", "Some outputs failed a check", f"{failed}. The policy makes no finding of it."
        )
    if "closure" not in found and run.closure_turn is not None:
        message = f"It was on turn {run.closure_turn}. The policy makes no finding of it."
        yield Doubt("closure", "The run reached closure", message)
