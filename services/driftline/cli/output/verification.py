"""What `audit --verify` prints."""

import asyncio
from collections.abc import Iterable
from pathlib import Path

from driftline.audit.selection import Selection
from driftline.audit.verification.expectations import Difference
from driftline.audit.verification.verify import Verification, verify
from driftline.cli.inputs.log_source import report_caveats
from driftline.cli.output.terminal import count, print_json, printable
from driftline.errors import DriftlineError
from driftline.log.connect import open_log
from driftline.log.settings import KafkaSettings
from driftline.observer.fold import FOLD_VERSION


def print_verification(where: KafkaSettings | Path, selection: Selection, as_json: bool) -> bool:
    """Whether the replay equals what was published."""

    async def check() -> Verification:
        async with open_log(where, read_only=True) as log:
            return await verify(log, selection)

    result = asyncio.run(check())
    result.caveats.other_fold_versions.clear()  # Said below, run by run.
    report_caveats(result.caveats, selection)
    if selection != Selection() and not result.runs and not result.differences:
        raise DriftlineError("no run matches the selection, so there is nothing to verify")
    differences = sorted(result.differences.values(), key=lambda each: each.run_id)
    notes = sorted(result.notes.values(), key=lambda each: each.run_id)
    waiting = result.caveats.unprocessed_turns + result.caveats.unforwarded_turns
    if as_json:
        print_json(
            {
                "verified": not differences,
                "runs": result.runs,
                "turns": result.turns,
                "unprocessed_turns": waiting,
                "differences": differences,
                "other_fold_versions": {key: sorted(each) for key, each in result.other_versions.items()},
                "notes": notes,
                "unproven_runs": sorted(result.unproven),
                "conflicts": [{"run_id": run_id, "turn": turn} for run_id, turn in result.conflicts],
                "cut_runs": sorted(result.caveats.cut_runs),
            }
        )
        return not differences
    for each in differences:
        print(_line(each))
    for each in notes:
        print(f"note: {_line(each)} (only fold version {_versions(result, [each.run_id])} can prove it)")
    for run_id, turn in result.conflicts:
        print(printable(f"{run_id}: two different turns were sent as turn {turn}; both count"))
    if waiting:
        print(f"Not yet processed: {count(waiting, 'turn')}.")
    if result.other_versions:
        print(_uncompared(result))
    if differences:
        print(f"FAILED: the replay differs from what was published in {count(len(differences), 'run')}.")
    elif not result.other_versions:
        extent = f"{count(result.runs, 'run')}, {count(result.turns, 'turn')}"
        print(f"Verified: the replay equals what was published ({extent}).")
    elif own := result.runs - len(result.other_versions):
        print(f"The replay equals what was published in the other {count(own, 'run')}.")
    return not differences


def _line(each: Difference) -> str:
    return printable(f"{each.run_id}: {f'turn {each.turn}: ' if each.turn else ''}{each.detail}")


def _versions(result: Verification, run_ids: Iterable[str]) -> str:
    return " or ".join(map(str, sorted({each for key in run_ids for each in result.other_versions[key]})))


def _uncompared(result: Verification) -> str:
    runs = result.other_versions
    text = (
        f"Checked by chain alone: {count(len(runs), 'run')} folded in whole or in part by fold version "
        f"{_versions(result, runs)}. This is version {FOLD_VERSION}, so it can prove that their turns are "
        "unchanged, but not their signals, findings or summaries."
    )
    if result.unproven:
        text += (
            f"\nNot proven at all: {count(len(result.unproven), 'run')} made from spans, whose chain differs "
            f"and depends on how that version joined them: {printable(', '.join(sorted(result.unproven)))}."
        )
    return text
