"""`driftline compare`."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
import typer

from driftline.cli.inputs.file_source import FileSource
from driftline.cli.inputs.files import InputFiles
from driftline.cli.options.declaring import option
from driftline.cli.options.reading import reading_options
from driftline.cli.options.shared import PolicyFile
from driftline.cli.output.summaries import print_pair
from driftline.cli.output.terminal import print_json
from driftline.errors import DriftlineError
from driftline.events.outputs import Summary
from driftline.events.policy import Policy, load_policy
from driftline.formats.options import ReadOptions
from driftline.observer.detectors.belief.verdict import compare_runs


@reading_options
def compare(
    reading: ReadOptions,
    raw: Annotated[str, typer.Argument(help="The file with the RAW run.")],
    sanitized: Annotated[
        str | None, typer.Argument(help="The file with the SANITIZED run, if another.")
    ] = None,
    policy: PolicyFile = None,
    output: Annotated[Literal["text", "json"], option("--format", "json has the key `verdict`.")] = "text",
) -> None:
    """Give the verdict on a RAW and SANITIZED pair of runs."""
    rules = load_policy(policy)
    first = _read_runs(raw, reading, rules)
    if sanitized is None:
        second = [run for run in first if run.condition == "sanitized"]
        first = [run for run in first if run.condition != "sanitized"]
    else:
        second = _read_runs(sanitized, reading, rules)
    pair = _pick(first, "raw", raw), _pick(second, "sanitized", sanitized or raw)
    if pair[0] != pair[1]:
        # A run that names no condition has the one that its place on the command line gives it.
        for run, condition in zip(pair, ("raw", "sanitized"), strict=True):
            if run is not None and run.condition is None:
                run.condition = condition
    if output == "json":
        print_json(msgspec.structs.asdict(compare_runs(*pair)) | {"raw": pair[0], "sanitized": pair[1]})
    else:
        print_pair(*pair)


def _read_runs(path: str, reading: ReadOptions, policy: Policy) -> list[Summary]:
    runs: list[Summary] = []
    # An experiment that never started leaves an empty file, and its pair is incomplete.
    if not Path(path).is_file() or Path(path).stat().st_size:
        FileSource(InputFiles([path], reading)).replay(policy, runs.append)
    return runs


def _pick(runs: list[Summary], condition: str, path: str) -> Summary | None:
    if len(runs) > 1:
        runs = [run for run in runs if run.condition == condition] or runs
    if len(runs) > 1:
        raise DriftlineError(f"{path} holds {len(runs)} runs, and compare takes one {condition.upper()} run")
    return runs[0] if runs else None
