"""`driftline fleet`."""

import asyncio
from typing import Annotated

import typer

from driftline.audit.fleet.facts import RunFacts, run_facts
from driftline.audit.fleet.published import published_facts
from driftline.cli.inputs.choosing import choose_source
from driftline.cli.inputs.log_source import LogSource
from driftline.cli.inputs.outcomes import report_unknown
from driftline.cli.inputs.source import Source
from driftline.cli.options.declaring import option
from driftline.cli.options.kafka import kafka_options
from driftline.cli.options.reading import reading_options
from driftline.cli.options.shared import (
    DataDirectory,
    Files,
    OutcomesFile,
    PolicyFile,
    Since,
    TableFormat,
    Until,
)
from driftline.cli.output.comparisons import print_comparisons
from driftline.cli.output.terminal import print_json, warn
from driftline.errors import DriftlineError
from driftline.events.policy import Policy, load_policy
from driftline.exporter.links import Links
from driftline.formats.options import ReadOptions
from driftline.formats.outcomes import read_outcomes
from driftline.log.connect import open_log
from driftline.log.settings import KafkaSettings
from driftline.observer.fold import FOLD_VERSION


@kafka_options
@reading_options
def fleet(
    kafka: KafkaSettings | None,
    reading: ReadOptions,
    files: Files = None,
    data: DataDirectory = None,
    by: Annotated[str, option("--by", "A tag, model, day or hour.", metavar="KEY")] = "release",
    baseline: Annotated[
        str | None, option("--baseline", "The group to compare with; by default the oldest.", metavar="VALUE")
    ] = None,
    outcomes: OutcomesFile = None,
    since: Since = None,
    until: Until = None,
    policy: PolicyFile = None,
    output: TableFormat = "text",
    fail_on_regression: Annotated[
        bool, option("--fail-on-regression", "Exit 1 if a group is clearly worse.")
    ] = False,
    explorer_url: Annotated[
        str | None, option("--explorer-url", "Print example runs as links to it.", metavar="URL")
    ] = None,
) -> None:
    """Compare groups of runs, such as releases, with a baseline."""
    from driftline.audit.fleet.compare import compare

    links = Links(explorer_url) if explorer_url else None
    given = read_outcomes(outcomes) if outcomes else {}
    source = choose_source(files, reading, kafka, data, since, until)
    runs = _facts(source, load_policy(policy) if policy else None)
    _check_groups(runs, by, baseline)
    for run in runs:
        run.success = given.get(run.run_id, run.success)
    report_unknown(given, {run.run_id for run in runs}, outcomes)

    rows = compare(runs, by, baseline)
    if output == "json":
        print_json(*rows)
    else:
        print_comparisons(rows, by, links)
    if fail_on_regression and any(row.regressed for row in rows):
        raise typer.Exit(1)
    if fail_on_regression and not any(row.verdict in ("better", "no clear change") for row in rows):
        warn("warning: nothing could be judged, so this does not show that there is no regression")


def _facts(source: Source, policy: Policy | None) -> list[RunFacts]:
    async def published(log_source: LogSource) -> list[RunFacts]:
        async with open_log(log_source.where, read_only=True) as log:
            return await published_facts(log, log_source.selection)

    if isinstance(source, LogSource) and policy is None:
        runs = [run for run in asyncio.run(published(source)) if source.tags.items() <= run.tags.items()]
        if runs and all(run.fold_version == FOLD_VERSION for run in runs):
            return runs
        if runs:
            warn("another release judged some of these runs, so all are replayed, to be judged alike")
    runs = []
    source.replay(policy, lambda summary: runs.append(run_facts(summary)))
    return runs


def _check_groups(runs: list[RunFacts], by: str, baseline: str | None) -> None:
    if not runs:
        raise DriftlineError("there is no run to compare")
    groups = sorted({group for run in runs if (group := run.group(by)) is not None})
    if not groups:
        tags = sorted({key for run in runs for key in run.tags})[:20]
        lacked = {"day": "a timestamp", "hour": "a timestamp", "model": "a model"}.get(by, f"the tag {by!r}")
        raise DriftlineError(f"no run has {lacked}; --by takes {', '.join([*tags, 'model', 'day'])} or hour")
    if baseline is not None and baseline not in groups:
        raise DriftlineError(f"--baseline: no run has {by} {baseline!r}; there are {', '.join(groups[-20:])}")
