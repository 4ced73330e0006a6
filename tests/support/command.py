"""The command line inside the test's process, which is much quicker than starting another."""

import json

from typer.testing import CliRunner

from driftline.cli.app import build_app
from driftline.errors import DriftlineError


def invoke(*args, env=None):
    """The result also has `error`: the message with which the command would exit 2, or None."""
    result = CliRunner().invoke(build_app(args[0]), list(map(str, args)), env=env)
    if not isinstance(result.exception, DriftlineError | SystemExit | None):
        raise result.exception
    result.error = str(result.exception) if isinstance(result.exception, DriftlineError) else None
    return result


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]
