"""`driftline anchor`."""

from typing import Annotated

import typer

from driftline.audit.anchor import cohort_table
from driftline.audit.figures import check_plot_path
from driftline.audit.offline import audit_turns
from driftline.cli.inputs.files import InputFiles
from driftline.cli.options.declaring import option
from driftline.cli.options.reading import reading_options
from driftline.cli.options.shared import PlotFile, PolicyFile, TableFormat
from driftline.cli.output.cohorts import report_cohorts
from driftline.cli.output.terminal import warn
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
