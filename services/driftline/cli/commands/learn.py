"""`driftline learn`."""

from pathlib import Path
from typing import Annotated

from driftline.audit.risk.examples import Examples
from driftline.cli.inputs.choosing import choose_source
from driftline.cli.inputs.outcomes import report_unknown
from driftline.cli.options.declaring import option
from driftline.cli.options.kafka import kafka_options
from driftline.cli.options.reading import reading_options
from driftline.cli.options.shared import DataDirectory, Files, OutcomesFile, PolicyFile, Since, Until
from driftline.cli.output.tables import number, print_table
from driftline.cli.output.terminal import warn
from driftline.errors import DriftlineError
from driftline.events.policy import load_policy
from driftline.events.policy.risk import RiskModel
from driftline.events.policy.risk_file import RiskFile
from driftline.formats.options import ReadOptions
from driftline.formats.outcomes import read_outcomes
from driftline.log.settings import KafkaSettings


@kafka_options
@reading_options
def learn(
    kafka: KafkaSettings | None,
    reading: ReadOptions,
    out: Annotated[Path, option("--out", "Where to write the model.", metavar="MODEL")],
    files: Files = None,
    data: DataDirectory = None,
    outcomes: OutcomesFile = None,
    since: Since = None,
    until: Until = None,
    policy: PolicyFile = None,
) -> None:
    """Fit each system's risk of failure to its runs' outcomes, for --risk."""
    from driftline.audit.risk.fit import MIN_RUNS, fit_models

    given = read_outcomes(outcomes) if outcomes else {}
    examples = Examples(given)
    choose_source(files, reading, kafka, data, since, until).replay(
        load_policy(policy) if policy else None,
        examples.add_summary,
        lambda steps, _: examples.add_steps(steps),
    )
    report_unknown(given, examples.run_ids, outcomes)
    if not examples.by_system:
        raise DriftlineError("no measured run has an outcome: give --outcomes FILE, or post to /v1/outcomes")
    models = fit_models(examples.by_system)
    try:
        out.write_text(RiskFile(systems=models).model_dump_json(), encoding="utf-8")
    except OSError as error:
        raise DriftlineError(f"{out}: {error.strerror}") from None
    print_table(
        ("system", "model", "runs", "failed", "AUROC on unseen runs"),
        (
            (
                name,
                _verdict(model, MIN_RUNS),
                f"{model.runs:,}",
                f"{model.failed:,}",
                number(model.auroc, ".2f"),
            )
            for name, model in models.items()
        ),
        text_columns=2,
    )
    warn(f"wrote {out}; give it to `audit` or `serve` as --risk")


def _verdict(model: RiskModel, least: int) -> str:
    if model.informative:
        return "gives a risk"
    why = f"needs {least} runs of each outcome" if model.auroc is None else "no better than chance"
    return f"uninformative: {why}"
