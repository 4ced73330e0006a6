"""`driftline calibrate`."""

import sys
from typing import Annotated

import typer

from driftline.audit.calibration.fit import Calibration, calibrate_systems, profile_runs
from driftline.audit.calibration.policy_file import percent, render_policy
from driftline.cli.inputs.files import InputFiles
from driftline.cli.options.declaring import option
from driftline.cli.options.reading import reading_options
from driftline.cli.options.shared import Embeddings, PolicyFile
from driftline.cli.output.terminal import warn
from driftline.errors import DriftlineError
from driftline.events.policy import load_policy
from driftline.formats.options import ReadOptions
from driftline.processor.embeddings import embedding_enricher

_MIN_RATE = 1e-6


@reading_options
def calibrate(
    reading: ReadOptions,
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Known-good runs; - is stdin.")],
    false_page_rate: Annotated[
        str,
        option("--false-page-rate", "The share of good runs that may breach: 0.05 or 5%.", metavar="RATE"),
    ] = "0.05",
    policy: PolicyFile = None,
    embeddings: Embeddings = "auto",
) -> None:
    """Print a policy fitted to known-good runs. With --policy, that file's other keys are kept."""
    rate, base = _parse_rate(false_page_rate), load_policy(policy)
    inputs, enricher = InputFiles(files, reading), embedding_enricher(embeddings)
    enrichers = [enricher] if enricher else []
    profiles = profile_runs(inputs, base, enrichers, lambda error: warn(f"{inputs.place}: {error}"))
    if not profiles:
        raise DriftlineError("there is no run to calibrate on")
    calibrations = calibrate_systems(profiles.values(), rate)
    for system, calibration in calibrations.items():
        _warn_about(system, calibration)
    sys.stdout.buffer.write(render_policy(calibrations, base).encode())


def _parse_rate(text: str) -> float:
    try:
        rate = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        rate = 0
    if not _MIN_RATE <= rate < 1:
        raise DriftlineError(f"--false-page-rate: {text} is not a share between 0 and 1, such as 0.05 or 5%")
    return rate


def _warn_about(system: str, calibration: Calibration) -> None:
    runs, rate = len(calibration.runs), percent(calibration.rate)
    if not calibration.guaranteed:
        warn(
            f"warning: {system}: too few runs for a false-page rate of {rate}: {runs:,}, where "
            f"{len(calibration.limits)} signals need {calibration.runs_needed:,}. Its limits are estimates."
        )
    for kind, count in calibration.paged.items():
        if count > calibration.rate * runs:
            warn(
                f"warning: {system}: {count:,} of {runs:,} runs have a critical {kind} finding, which the "
                "corridor does not govern. See them with `driftline audit`."
            )
