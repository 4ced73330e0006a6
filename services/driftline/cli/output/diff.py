"""What `audit --diff` prints."""

from collections import Counter

from driftline.audit.diff import Change, PolicyDiff
from driftline.cli.inputs.source import Source
from driftline.cli.output.summaries import describe_finding
from driftline.cli.output.terminal import count, print_json, printable, warn
from driftline.events.outputs import Summary
from driftline.events.policy import Policy


def print_diff(source: Source, before: Policy | None, after: Policy, as_json: bool) -> None:
    diff, totals, runs = PolicyDiff(), Counter[str](), set[str]()

    def compare(summary: Summary) -> None:
        for change in diff.changes(summary):
            totals[change.change] += 1
            runs.add(change.run_id)
            if as_json:
                print_json(change)
            else:
                print(_describe(change))

    source.replay(before, diff.note_before)
    source.replay(after, compare)
    (warn if as_json else print)(
        f"{len(runs):,} of {count(diff.runs, 'run')} would have paged differently: "
        f"{totals['new']:,} new, {totals['gone']:,} gone, {totals['moved']:,} on another turn."
    )


def _describe(change: Change) -> str:
    finding = change.after or change.before
    assert finding is not None
    moved = f" from turn {change.before.turn}" if change.before and change.after else ""
    return f"{printable(change.run_id)}: {change.change}{moved}: {describe_finding(finding)}"
