"""`driftline fleet`."""

import asyncio
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Annotated
from urllib.parse import quote

import typer

from driftline.audit.fleet.facts import RunFacts, run_facts
from driftline.audit.fleet.published import published_facts
from driftline.audit.fleet.results import Comparison, Measure
from driftline.cli.choosing import Files, Since, Until, choose_source
from driftline.cli.files import reading_options
from driftline.cli.options import DataDirectory, PolicyFile, kafka_options, option
from driftline.cli.outcomes import OutcomesFile, report_unknown
from driftline.cli.sources import LogSource, Source
from driftline.cli.summaries import count, print_json
from driftline.cli.tables import TableFormat, print_table
from driftline.cli.terminal import printable, warn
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


def print_comparisons(rows: Sequence[Comparison], by: str, links: Links | None) -> None:
    for system, own in groupby(rows, attrgetter("system")):
        for row in own:
            group = f"no {by}" if row.group is None else f"{by} {row.group}"
            against = "" if row.verdict in ("baseline", "not compared") else f", against {row.baseline}"
            print(printable(f"{system}, {group} ({count(row.runs, 'run')}{against}): {row.verdict}"))
            shown = [each for each in row.measures if each.value or each.baseline or each.name == "success"]
            headings = ("measure", "verdict", "value", "95 % interval", "baseline")
            print_table(headings, map(_cells, shown), text_columns=2)
            for measure in row.measures:
                if measure.verdict == "worse":
                    print_regression(measure, links)
            print()


def _cells(measure: Measure) -> list[str]:
    verdict = {"worse": "WORSE", "baseline": "", "not compared": ""}.get(measure.verdict, measure.verdict)
    value, low, high, baseline = (
        _number(each, measure) for each in (measure.value, measure.low, measure.high, measure.baseline)
    )
    return [measure.title, verdict, value, f"{low} to {high}", baseline]


def _number(value: float | None, measure: Measure) -> str:
    if value is None:
        return ""
    return f"{value:.1%}" if measure.unit == "share" else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_regression(measure: Measure, links: Links | None) -> None:
    before, now = _number(measure.baseline, measure), _number(measure.value, measure)
    print(printable(f"Worse: {measure.title}, from {before} to {now}."))
    for each in measure.culprits:
        print(printable(f"  {each.role} {each.name}: from {each.baseline:.2f} to {each.value:.2f} a run"))
    for run_id in measure.examples:
        link = links and f"{links.explorer}/#/runs/{quote(run_id, safe='', errors='replace')}"
        print(printable(f"  read {link or run_id}"))
