"""The options that say how files are read."""

from typing import Annotated

from driftline.cli.options.declaring import option_group, panel
from driftline.errors import DriftlineError
from driftline.events.turn import MAX_TAG_KEY_CHARS, MAX_TAG_VALUE_CHARS, MAX_TAGS, read_tags
from driftline.formats.options import ReadOptions
from driftline.formats.spans.span import RunFrom

_files_option = panel("Files")


def _read_options(
    system: Annotated[
        str | None,
        _files_option(
            "--system", "The system of turns whose file names none. An audit shows only this system."
        ),
    ] = None,
    run_from: Annotated[RunFrom, _files_option("--run-from", "What makes spans one run.")] = "trace",
    tag: Annotated[
        list[str] | None,
        _files_option("--tag", "Tags the files' runs, or selects a log's. Repeatable.", metavar="KEY=VALUE"),
    ] = None,
) -> ReadOptions:
    if system is not None and not 1 <= len(system) <= 200:
        raise DriftlineError("--system takes a name of 1 to 200 characters")
    tags = {key: value for key, _, value in (each.partition("=") for each in tag or ())}
    if not all("=" in each for each in tag or ()) or tags != (read_tags(tags) or {}):
        limits = f"{MAX_TAG_KEY_CHARS} and {MAX_TAG_VALUE_CHARS} characters"
        raise DriftlineError(f"--tag takes KEY=VALUE, of at most {limits}, up to {MAX_TAGS} times")
    return ReadOptions(system, run_from, tags)


reading_options = option_group("reading", _read_options)
"""Decorates a command that has a parameter `reading: ReadOptions`."""
