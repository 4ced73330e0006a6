"""The `driftline` command. A command's module is imported only when it is needed, to start quickly."""

import gc
import importlib
import logging
import os
import sys
from typing import Annotated

import typer

from driftline.cli.output.terminal import warn
from driftline.cli.tuning import tune_for_batches
from driftline.errors import DriftlineError

# Each is a function, or a Typer of subcommands, in a module of driftline.cli.commands.
COMMANDS = {
    "demo": "demo:demo",
    "serve": "serve:serve",
    "processor": "serve:processor",
    "gateway": "serve:gateway",
    "explorer": "serve:explorer",
    "topics": "topics:topics",
    "delete": "delete:delete",
    "send": "send:send",
    "audit": "audit:audit",
    "fleet": "fleet:fleet",
    "learn": "learn:learn",
    "compare": "compare:compare",
    "calibrate": "calibrate:calibrate",
    "anchor": "anchor:anchor",
    "lab": "lab.lab:lab",
    "notify-test": "notify_test:notify_test",
    "doctor": "doctor:doctor",
    "export": "export:export",
}


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"driftline {version('driftline')}")
        raise typer.Exit


def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Pages you while LLM agents talk themselves into certainty, break their contract or go in circles."""


def build_app(only: str | None = None) -> typer.Typer:
    app = typer.Typer(
        callback=_root, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    for name in [only] if only is not None and only in COMMANDS else COMMANDS:
        module, _, attribute = COMMANDS[name].partition(":")
        command = getattr(importlib.import_module(f"driftline.cli.commands.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    tune_for_batches()
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("driftline").setLevel(logging.INFO)
    # These log every retry. What matters of it reaches the user as one error of ours.
    for name in ("aiokafka", "faust", "mode", "driftline.processor.faust_app"):
        logging.getLogger(name).setLevel(os.environ.get("DRIFTLINE_KAFKA_LOG_LEVEL", "CRITICAL").upper())
    # Pydantic would search every installed package for plugins, and load those that record what it validates.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    try:
        # What imports make lives as long as the process: collecting it, even at exit, would free nothing.
        gc.disable()
        app = build_app(sys.argv[1] if len(sys.argv) > 1 else None)
        gc.freeze()
        gc.enable()
        app(prog_name="driftline")
    except DriftlineError as error:
        warn(f"error: {error}")
        sys.exit(2)
