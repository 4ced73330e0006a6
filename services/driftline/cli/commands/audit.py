"""`driftline audit`."""

import sys
from collections import Counter
from operator import itemgetter
from typing import Annotated, Literal

import typer

from driftline.audit.history import Histories
from driftline.audit.selection import Selection
from driftline.cli.inputs.choosing import choose_source, replay_policy
from driftline.cli.inputs.file_source import FileSource
from driftline.cli.inputs.outcomes import report_unknown
from driftline.cli.inputs.source import Source
from driftline.cli.options.declaring import option
from driftline.cli.options.kafka import kafka_options
from driftline.cli.options.reading import reading_options
from driftline.cli.options.shared import (
    DataDirectory,
    Embeddings,
    Files,
    OutcomesFile,
    PolicyFile,
    RiskModelFile,
    Since,
    Until,
)
from driftline.cli.output.diff import print_diff
from driftline.cli.output.summaries import describe, worth_reading
from driftline.cli.output.terminal import count, print_json, warn
from driftline.errors import DriftlineError
from driftline.events.outputs import Severity, Summary
from driftline.events.policy import Policy, load_policy
from driftline.formats.options import ReadOptions
from driftline.formats.outcomes import read_outcomes
from driftline.log.settings import KafkaSettings
from driftline.processor.embeddings import embedding_enricher

Format = Literal["text", "json", "html"]

_ONE_SCREEN = 20
_REPEATED = 5


@kafka_options
@reading_options
def audit(
    kafka: KafkaSettings | None,
    reading: ReadOptions,
    files: Files = None,
    data: DataDirectory = None,
    run: Annotated[list[str] | None, option("--run", "Only this run. Repeatable.", metavar="ID")] = None,
    since: Since = None,
    until: Until = None,
    policy: PolicyFile = None,
    risk: RiskModelFile = None,
    outcomes: OutcomesFile = None,
    output: Annotated[Format, option("--format", "json is one summary a line; html is one report.")] = "text",
    signals: Annotated[bool, option("--signals", "Print one JSON line for each turn instead.")] = False,
    verify: Annotated[
        bool, option("--verify", "Exit 1 unless the replay equals what was published.")
    ] = False,
    diff: Annotated[
        bool, option("--diff", "List the runs that --policy would have paged differently.")
    ] = False,
    baseline: Annotated[
        str | None, option("--baseline", "The policy that --diff compares with.", metavar="FILE")
    ] = None,
    fail_on: Annotated[
        Severity | None,
        option("--fail-on", "Exit 1 on a finding this severe, and 2 if anything went unjudged."),
    ] = None,
    embeddings: Embeddings = "auto",
    jobs: Annotated[
        int | None, option("--jobs", "Processes for files; by their size.", min=1, max=64)
    ] = None,
) -> None:
    """Replay runs from files, Kafka or the embedded log. It never writes to a topic or pages."""
    if sum((signals, verify, diff, output == "html")) > 1:
        raise DriftlineError("choose one of --signals, --verify, --diff and --format html")

    if fail_on is not None and (verify or diff):
        raise DriftlineError("--fail-on does not apply to --verify or --diff")

    source = choose_source(files, reading, kafka, data, since, until, run or (), jobs)
    selection = source.selection
    if isinstance(source, FileSource):
        if verify:
            raise DriftlineError(
                "--verify needs --kafka or --data: a file has nothing published to compare with"
            )
        enricher = embedding_enricher(embeddings, every_turn=signals or output == "html")
        source.enrichers = [enricher] if enricher else []
        if diff:
            source.allow_second_pass()
    elif reading.tags and (verify or signals):
        raise DriftlineError("on a log, --tag does not apply to --verify or --signals")
    elif verify:
        if policy is not None:
            warn("--verify uses the policies that the log recorded, and ignores --policy")
        from driftline.cli.output.verification import print_verification

        raise typer.Exit(0 if print_verification(source.where, selection, output == "json") else 1)
    else:
        source.located = output == "html"

    chosen = replay_policy(source, policy, risk)
    if diff:
        if chosen is None:
            raise DriftlineError("--diff needs --policy FILE, the policy to try")
        print_diff(source, load_policy(baseline) if baseline else None, chosen, output == "json")
        return
    tally = _print_runs(source, chosen, output, signals, selection, outcomes)
    if fail_on is not None:
        _enforce(fail_on, tally, source)


def _enforce(severity: str, tally: Counter[str], source: Source) -> None:
    """A check passes only what it has read."""
    gaps = [] if tally["runs"] else ["no run matches the selection"]
    if isinstance(source, FileSource) and (unread := source.files.problems + source.refused):
        gaps.append(f"{count(unread, 'record')} or {'file' if unread == 1 else 'files'} could not be read")
    if tally["blind"]:
        gaps.append(f"{count(tally['blind'], 'run')} could not be judged in full")
    message = f"--fail-on cannot pass: {'; '.join(gaps)}"
    if tally["critical"] or tally[severity]:
        if gaps:
            warn(message)
        raise typer.Exit(1)
    if gaps:
        raise DriftlineError(message)


def _print_runs(
    source: Source,
    policy: Policy | None,
    output: Format,
    signals: bool,
    selection: Selection,
    outcomes: str | None,
) -> Counter[str]:
    """Returns the count of runs, of each status, and of findings of each severity."""
    given = read_outcomes(outcomes) if outcomes else {}
    tally, seen = Counter[str](), set[str]()
    described: list[tuple[tuple[float, ...], str]] = []

    def on_summary(summary: Summary) -> None:
        tally.update(["runs", summary.status, *(finding.severity for finding in summary.findings)])
        tally["blind"] += summary.status == "unmeasured" or bool(summary.blind)
        summary.outcome = given.get(summary.run_id, summary.outcome)
        if summary.run_id in given or summary.run_id in selection.named_runs:
            seen.add(summary.run_id)
        if output == "json" and not signals:
            print_json(summary)
        elif output == "text" and not signals:
            described.append((worth_reading(summary), describe(summary)))

    histories = Histories(policy or Policy())
    if output == "html":
        source.replay(policy, histories.add_summary, histories.add_steps)
        for history in histories.runs:
            on_summary(history.summary)
    elif signals:
        source.replay(policy, on_summary, lambda steps, _: print_json(*(step.signals for step in steps)))
    else:
        source.replay(policy, on_summary)

    described.sort(key=itemgetter(0), reverse=True)
    for _, text in described:
        print(text)
    report_unknown(given, seen, outcomes)
    if missing := selection.named_runs - seen:
        raise DriftlineError(f"there is no run {' or '.join(map(repr, sorted(missing)))}")
    if output == "html":
        from driftline.explorer.report import render_report

        sys.stdout.buffer.write(render_report(histories.runs).encode())
    elif output == "text" and not signals and tally["runs"] != 1:
        statuses = ", ".join(f"{tally[status]:,} {status}" for status in ("alerting", "unmeasured", "ok"))
        print(f"\n{count(tally['runs'], 'run')}: {statuses}")
        # The top of a long list has left the screen.
        first = [text for worth, text in described[:_REPEATED] if any(worth[:-1])]
        if first and len(described) > _ONE_SCREEN:
            print("\nRead these first:", *("\n".join(text.splitlines()[:2]) for text in first), sep="\n")
    return tally
