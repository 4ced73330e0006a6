"""`driftline lab`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from driftline.cli.commands.lab.models import Models, model_options
from driftline.cli.commands.lab.output import turn_file
from driftline.cli.commands.lab.study import study
from driftline.cli.commands.lab.sweep import Agents, Turns, sweep
from driftline.cli.options.declaring import only_target, option
from driftline.cli.options.kafka import kafka_options
from driftline.cli.options.shared import TableFormat
from driftline.cli.output.tables import print_table
from driftline.cli.output.terminal import count, print_json, printable, warn
from driftline.cli.sending.destinations import Destination, open_destination
from driftline.cli.sending.sender import Sender
from driftline.errors import DriftlineError
from driftline.events.parsing import validate_turn
from driftline.lab.run import Loop, resized, scripted_turns
from driftline.lab.script import list_scripts, load_script, shipped_path
from driftline.log.settings import KafkaSettings

_RETRY_FOR_S = 60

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
@kafka_options
@model_options
def run(
    models: Models | None,
    kafka: KafkaSettings | None,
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
    to: Annotated[str | None, option("--to", "Publish to this gateway.", metavar="URL")] = None,
    write_token: Annotated[str | None, option("--write-token", "The gateway's bearer token.")] = None,
    backfill: Annotated[bool, option("--backfill", "The published run never pages.")] = False,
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

    targets = {"out": out, "to": to, "kafka": kafka and kafka.address}
    target = (
        only_target("give only one of --out, --to and --kafka", **targets) if any(targets.values()) else "out"
    )
    if target == "out":
        with turn_file(out or Path("-")) as write:
            for turn in played:
                write(turn)
        if out is not None:
            warn(f"wrote {count(loop.script.turns, 'turn')} of run {loop.run_id} to {out}")
        return
    with open_destination(kafka if target == "kafka" else None, to, write_token, None) as destination:
        sent = _publish(played, destination, backfill, one_by_one=models is not None)
    print(printable(f"sent {sent} of run {loop.run_id} to {destination.name}"))


def _publish(
    turns: Iterable[dict[str, Any]], destination: Destination, backfill: bool, one_by_one: bool
) -> str:
    sender = Sender(destination, backfill, _RETRY_FOR_S)
    try:
        for turn in turns:
            sender.add(validate_turn(turn), f"turn {turn['turn']}")
            if one_by_one:
                sender.flush()
        sender.flush()
    except DriftlineError as error:
        raise DriftlineError(f"{error}{sender.progress()}") from None
    if not sender.sent:
        raise DriftlineError(f"{destination.name} rejected every turn")
    return sender.tally()


lab.command()(sweep)
lab.command("anchor")(study)
