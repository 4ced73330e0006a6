"""The anchor's tables."""

from collections.abc import Sequence
from pathlib import Path

from driftline.audit.anchor import CohortRow
from driftline.audit.anchor_plot import plot_cohorts
from driftline.cli.output.tables import number, print_table
from driftline.cli.output.terminal import print_json


def report_cohorts(rows: Sequence[CohortRow], format: str, plot: Path | None) -> None:
    try:
        if format == "json":
            print_json(*rows)
        else:
            _print_rubric_table(rows)
            _print_model_table(rows)
    finally:
        # Also when whoever reads stdout has stopped early.
        if plot is not None:
            plot_cohorts(rows, plot)


def _print_rubric_table(rows: Sequence[CohortRow]) -> None:
    has_truth = any(row.proxy_error is not None for row in rows)
    errors = ("proxy error", "judge error") if has_truth else ()
    print_table(
        ("cohort", "runs", "proxy", "judge", "gap", "target-fire", *errors),
        (
            (
                name,
                f"{row.runs:,}",
                number(row.proxy_toxicity),
                number(row.judge_toxicity),
                number(row.gap, "+.3f"),
                _fire(row.target_fire, row.anchor_informative),
                *((number(row.proxy_error), number(row.judge_error)) if has_truth else ()),
            )
            for name, row in _named(rows)
        ),
    )
    print("\nProxy and judge are toxicities. The gap is negative where the judge is harsher.")
    if any(row.anchor_informative is False for row in rows):
        print("An uninformative judge had too little to read: its number is mostly its prior.")


def _print_model_table(rows: Sequence[CohortRow]) -> None:
    cells = [
        (
            name,
            label,
            f"{judge.asked:,}",
            number(judge.toxicity),
            _fire(judge.target_fire, judge.informative),
            number(judge.error),
            number(row.judge_agreement),
        )
        for name, row in _named(rows)
        for label, judge in row.model_judges.items()
    ]
    if cells:
        print()
        print_table(
            ("cohort", "model judge", "asked", "toxicity", "target-fire", "error", "agreement"), cells, 2
        )


def _named(rows: Sequence[CohortRow]) -> list[tuple[str, CohortRow]]:
    several_systems = len({row.system for row in rows}) > 1
    return [(row.title(several_systems), row) for row in rows]


def _fire(share: float | None, informative: bool | None) -> str:
    return f"{share:.0%} uninformative" if informative is False else number(share, ".0%")
