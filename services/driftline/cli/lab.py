"""`driftline lab`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from driftline.cli.lab_models import Models, model_options
from driftline.cli.lab_output import turn_file
from driftline.cli.lab_study import study
from driftline.cli.lab_sweep import Agents, Turns, sweep
from driftline.cli.options import option
from driftline.cli.summaries import count, print_json
from driftline.cli.tables import TableFormat, print_table
from driftline.cli.terminal import warn
from driftline.errors import DriftlineError
from driftline.lab.run import Loop, resized, scripted_turns
from driftline.lab.script import list_scripts, load_script, shipped_path

lab = typer.Typer(no_args_is_help=True, help="Run drift experiments, scripted or with real models.")

ScriptName = Annotated[str, typer.Argument(metavar="SCRIPT", help="A name from `lab list`, or a YAML file.")]


@lab.command("list")
def list_(format: TableFormat = "text") -> None:
    """Name the shipped scripts."""
    scripts = list_scripts()
    if format == "json":
        print_json(*(script.model_dump(mode="json") for script in scripts))
    else:
        print_table(("script", "description"), ((script.name, script.description) for script in scripts), 2)


@lab.command()
def show(name: Annotated[str, typer.Argument(metavar="SCRIPT", help="A name from `lab list`.")]) -> None:
    """Print a shipped script, as a start for your own."""
    print(shipped_path(name).read_text("utf-8"), end="")


@lab.command()
@model_options
def run(
    models: Models | None,
    script: ScriptName,
    condition: Annotated[
        Literal["raw", "sanitized"], option("--condition", "What is reinjected.", case_sensitive=False)
    ] = "raw",
    agents: Agents = None,
    turns: Turns = None,
    run_id: Annotated[str | None, option("--run-id", "By default a new one.")] = None,
    out: Annotated[
        Path | None, option("--out", "Write the turns here, not to stdout.", metavar="FILE")
    ] = None,
) -> None:
    """Run one script, and write or publish its turns."""
    if run_id is not None and not (1 <= len(run_id) <= 512 and run_id.isprintable()):
        raise DriftlineError("--run-id is from 1 to 512 printable characters")
    if models is not None and len(models.teams) > 1:
        raise DriftlineError("a run takes one --model; `driftline lab sweep` compares several")
    loop = Loop(resized(load_script(script), agents, turns), condition, run_id)
    if models is None:
        played = scripted_turns(loop.script, condition, loop.run_id)
    else:
        played = models.play(loop, models.teams[0])
    with turn_file(out or Path("-")) as write:
        for turn in played:
            write(turn)
    if out is not None:
        warn(f"wrote {count(loop.script.turns, 'turn')} of run {loop.run_id} to {out}")


lab.command()(sweep)
lab.command("anchor")(study)
