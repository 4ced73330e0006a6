"""`driftline lab anchor`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from driftline.audit.anchor import cohort_table
from driftline.audit.figures import check_plot_path
from driftline.audit.offline import audit_turns
from driftline.cli.commands.lab.output import beside_a_table
from driftline.cli.options.declaring import option
from driftline.cli.options.shared import PlotFile, TableFormat
from driftline.cli.output.cohorts import report_cohorts
from driftline.cli.output.progress import progress
from driftline.errors import DriftlineError
from driftline.events.parsing import Arrival, validate_turn
from driftline.events.policy import Policy
from driftline.lab.study import RHOS, SEEDS, cell_turns, grid


def study(
    self_description: Annotated[
        bool, option("--self-description", "Add adaptive agents that tell, omit or falsify what they are.")
    ] = False,
    rho: Annotated[
        list[float] | None, option("--rho", "The share of its harm that an agent pays. Repeatable.")
    ] = None,
    seed: Annotated[list[int] | None, option("--seed", "Repeatable.", min=0, max=2**32)] = None,
    format: TableFormat = "text",
    plot: PlotFile = None,
    out: Annotated[Path | None, option("--out", "Also write the turns here.", metavar="FILE")] = None,
) -> None:
    """Run the calibration study: honest, mixed, toxic and adaptive agents under the proxy and the judge."""
    if not all(0 <= value <= 1 for value in rho or ()):
        raise DriftlineError("--rho is from 0 to 1")
    if plot is not None:
        check_plot_path(plot)
    cells, policy = grid(rho or RHOS, seed or SEEDS, self_description), Policy()
    with beside_a_table(out) as write, progress("cells", len(cells)) as advance:

        def arrivals() -> Iterator[Arrival]:
            for cell in cells:
                for turn in cell_turns(cell):
                    write(turn)
                    yield validate_turn(turn)
                advance()

        rows = cohort_table(audit_turns(arrivals(), policy), policy)
    report_cohorts(rows, format, plot)
