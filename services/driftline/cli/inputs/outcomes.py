"""Says which outcomes of a file found no run."""

from collections.abc import Collection

from driftline.cli.output.terminal import count, first_few, warn

_MAX_NAMED = 3


def report_unknown(outcomes: Collection[str], run_ids: Collection[str], path: str | None) -> None:
    if not (unknown := [run_id for run_id in outcomes if run_id not in run_ids]):
        return
    names = first_few([repr(run_id[:80]) for run_id in unknown], _MAX_NAMED)
    warn(f"{path}: {count(len(unknown), 'unknown run id')} among {len(outcomes):,}: {names}")
