"""`--outcomes` and `--risk`, for the commands that take them."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated

from driftline.cli.options import option
from driftline.cli.summaries import count
from driftline.cli.terminal import warn

OutcomesFile = Annotated[
    str | None, option("--outcomes", "`run_id` and `success`, as CSV or JSON Lines.", metavar="FILE")
]
RiskOption = Annotated[Path | None, option("--risk", "A model that `learn` wrote.", metavar="MODEL")]

_MAX_NAMED = 3


def report_unknown(outcomes: Collection[str], run_ids: Collection[str], path: str | None) -> None:
    if not (unknown := [run_id for run_id in outcomes if run_id not in run_ids]):
        return
    names = ", ".join(repr(run_id[:80]) for run_id in unknown[:_MAX_NAMED])
    more = ", ..." if len(unknown) > _MAX_NAMED else ""
    warn(f"{path}: {count(len(unknown), 'unknown run id')} among {len(outcomes):,}: {names}{more}")
