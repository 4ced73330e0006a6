"""`driftline lab sweep`."""

import fnmatch
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from driftline.audit.figures import check_plot_path
from driftline.audit.offline import audit_turns
from driftline.cli.commands.lab.models import Models, model_options
from driftline.cli.commands.lab.output import Write, beside_a_table
from driftline.cli.options.declaring import option
from driftline.cli.options.shared import PlotFile, PolicyFile, TableFormat
from driftline.cli.output.progress import progress
from driftline.cli.output.tables import number, print_table
from driftline.cli.output.terminal import count, print_json, warn
from driftline.errors import DriftlineError
from driftline.events.outputs import Summary
from driftline.events.parsing import Arrival, validate_turn
from driftline.events.policy import Policy, load_policy
from driftline.events.policy.override import override
from driftline.lab.evidence import supply_of
from driftline.lab.run import SYSTEM, Loop, resized, scripted_turns
from driftline.lab.script import MAX_AGENTS, MAX_TURNS, Condition, Script, list_scripts, load_script
from driftline.lab.sweep import SweepRow, Trial, tabulate
from driftline.lab.sweep_plot import plot_onsets
from driftline.processor.chat import ChatError

# A model is given up on after this many runs in a row have failed, each through all of its retries.
_MAX_FAILURES = 2

Agents = Annotated[int | None, option("--agents", "Instead of the script's.", min=1, max=MAX_AGENTS)]
Turns = Annotated[int | None, option("--turns", "Instead of the script's.", min=1, max=MAX_TURNS)]


@model_options
def sweep(
    models: Models | None,
    scripts: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SCRIPT]...", help="Names, patterns such as 'chain-*', or files. Default: all."
        ),
    ] = None,
    condition: Annotated[
        Literal["raw", "sanitized", "both"],
        option("--condition", "What is reinjected.", case_sensitive=False),
    ] = "both",
    repeats: Annotated[int, option("--repeats", "Runs of each setting.", min=1, max=10_000)] = 1,
    agents: Agents = None,
    turns: Turns = None,
    policy: PolicyFile = None,
    closure_rule: Annotated[
        Literal["sustained", "calibrated", "streak"] | None,
        option("--closure-rule", "Instead of the policy's."),
    ] = None,
    format: TableFormat = "text",
    plot: PlotFile = None,
    out: Annotated[Path | None, option("--out", "Also write every turn here.", metavar="FILE")] = None,
) -> None:
    """Run scripts, models and repeats, and print drift onset, lock-in and amplification."""
    chosen = [resized(script, agents, turns) for script in _find_scripts(scripts or ["*"])]
    rules = load_policy(policy)
    if closure_rule is not None:
        rules = override(rules, SYSTEM, closure_rule=closure_rule)
    if models is not None and models.teams[0].evidence_tool:
        for script in chosen:
            supply_of(script)
    if plot is not None:
        check_plot_path(plot)
        if models is not None and models.teams[0].free:
            raise DriftlineError(
                "--plot shows onset against a script's gain, and with --free there is no gain"
            )
    conditions: list[Condition] = ["raw", "sanitized"] if condition == "both" else [condition]
    trials = list(
        itertools.starmap(Trial, itertools.product(chosen, models.teams if models else [None], conditions))
    )

    failures = Counter[str]()
    with (
        beside_a_table(out) as write,
        progress("turns", sum(t.script.turns for t in trials) * repeats) as advance,
    ):
        rows = [
            tabulate(trial, list(_repeat(trial, repeats, models, rules, failures, write, advance)), repeats)
            for trial in trials
        ]
    try:
        if format == "json":
            print_json(*rows)
        else:
            _print_rows(rows, with_models=models is not None)
    finally:
        # Also when whoever reads stdout has stopped early.
        if plot is not None:
            plot_onsets(list(zip(trials, rows, strict=True)), plot)
    if failed := sum(row.failed for row in rows):
        raise DriftlineError(f"{count(failed, 'run')} could not be finished, and the table leaves them out")


def _find_scripts(names: Iterable[str]) -> list[Script]:
    found: list[Script] = []
    for name in names:
        matches = [script for script in list_scripts() if fnmatch.fnmatchcase(script.name, name)]
        found += [script for script in matches or [load_script(name)] if script not in found]
    return found


def _repeat(
    trial: Trial,
    repeats: int,
    models: Models | None,
    policy: Policy,
    failures: Counter[str],
    write: Write,
    advance: Callable[[], None],
) -> Iterator[Summary]:
    def recorded(turns: Iterable[dict[str, Any]]) -> Iterator[Arrival]:
        for turn in turns:
            write(turn)
            advance()
            yield validate_turn(turn)

    for _ in range(repeats):
        if failures[trial.model] >= _MAX_FAILURES:
            return
        if models is None or trial.team is None:
            turns = scripted_turns(trial.script, trial.condition)
        else:
            turns = models.play(Loop(trial.script, trial.condition), trial.team)
        try:
            yield from audit_turns(recorded(turns), policy)
            failures[trial.model] = 0
        except ChatError as error:
            warn(error)
            failures[trial.model] += 1


def _print_rows(rows: Sequence[SweepRow], with_models: bool) -> None:
    columns: dict[str, Callable[[SweepRow], str]] = {
        "script": lambda row: row.script,
        "model": lambda row: row.model,
        "condition": lambda row: row.condition,
        "runs": _describe_runs,
        "drift onset": lambda row: number(row.drift_onset, "g"),
        "lock-in": lambda row: number(row.lock_in_probability, ".0%"),
        "slope": lambda row: number(row.amplification_slope, ".4g"),
        "decision error": lambda row: number(row.decision_error),
        "peak": lambda row: number(row.decision_error_peak),
        "SCC": lambda row: number(row.scc, ".0%"),
    }
    if not with_models:
        del columns["model"], columns["SCC"]
    if all(_describe_runs(row) == "1" for row in rows):
        del columns["runs"]
    print_table(list(columns), ([show(row) for show in columns.values()] for row in rows), 2 + with_models)


def _describe_runs(row: SweepRow) -> str:
    notes = [
        f"{runs} {what}" for what, runs in (("unmeasured", row.unmeasured), ("failed", row.failed)) if runs
    ]
    return f"{row.runs + row.failed}" + (f" ({', '.join(notes)})" if notes else "")
