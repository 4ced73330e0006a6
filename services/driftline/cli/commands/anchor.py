"""`driftline anchor`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from driftline.audit.anchor import CohortRow, cohort_table
from driftline.audit.anchor_plot import plot_cohorts
from driftline.audit.figures import check_plot_path
from driftline.audit.offline import audit_turns
from driftline.cli.files import InputFiles, reading_options
from driftline.cli.options import PolicyFile, option
from driftline.cli.summaries import print_json
from driftline.cli.tables import PlotFile, TableFormat, number, print_table
from driftline.cli.terminal import warn
from driftline.errors import DriftlineError
from driftline.events.policy import load_policy
from driftline.events.policy.rubric import DEFAULT_RUBRIC, shipped_rubric_path
from driftline.formats.options import ReadOptions
from driftline.processor.judges import judge_enricher


def _print_rubric(asked: bool) -> None:
    if asked:
        print(shipped_rubric_path(DEFAULT_RUBRIC).read_text("utf-8"), end="")
        raise typer.Exit


@reading_options
def anchor(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Recorded turns; - is stdin.")],
    reading: ReadOptions,
    policy: PolicyFile = None,
    format: TableFormat = "text",
    plot: PlotFile = None,
    _: Annotated[
        bool,
        option("--print-rubric", "Print the default rubric, to edit.", callback=_print_rubric, is_eager=True),
    ] = False,
) -> None:
    """Print the proxy, the judge, their gap and the judge's target-fire, by cohort."""
    if plot is not None:
        check_plot_path(plot)
    rules, turns = load_policy(policy), InputFiles(files, reading)
    judges = judge_enricher(rules)
    runs = audit_turns(
        turns, rules, [judges] if judges else [], on_refused=lambda error: warn(f"{turns.place}: {error}")
    )
    rows = cohort_table(runs, rules)
    if not rows:
        raise DriftlineError(
            "no turn has an `interaction`; to score tool calls and contracts instead, "
            "give a --policy with `anchor: {derive: true}`"
        )
    if judges and not any(row.model_judges for row in rows):
        warn("no turn went to a model judge; see anchor.sample_rate and anchor.max_calls_per_hour")
    report_cohorts(rows, format, plot)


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
