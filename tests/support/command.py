"""The command line. Both ways to run it give `returncode`, and `stdout` and `stderr` as text."""

import contextlib
import io
import json
import os
import subprocess
import sys

from typer.testing import CliRunner

from driftline.cli.app import build_app
from driftline.cli.output.terminal import printable
from driftline.errors import DriftlineError


class _Runner(CliRunner):
    @contextlib.contextmanager
    def isolation(self, input=None, **options):
        with super().isolation(**options) as outputs:
            # Buffered, as a real standard input is.
            sys.stdin = io.TextIOWrapper(io.BufferedReader(io.BytesIO(_as_bytes(input))))
            yield outputs


def invoke(*args, input=None, env=None):
    """In the test's own process, which is much quicker. `error` is the message of an exit with code 2."""
    result = _Runner().invoke(build_app(args[0]), list(map(str, args)), input=input, env=env)
    if not isinstance(result.exception, DriftlineError | SystemExit | None):
        raise result.exception
    result.error = str(result.exception) if isinstance(result.exception, DriftlineError) else None
    if result.error is not None:
        result.exit_code = 2
        result.stderr_bytes += f"error: {printable(result.error)}\n".encode()
    result.returncode = result.exit_code
    return result


def run_cli(*args, input=None, env=None, cwd=None, timeout=120):
    """In a process of its own: for pipes, signals, logging and what is read at import."""
    done = subprocess.run(
        [sys.executable, "-m", "driftline", *map(str, args)],
        input=_as_bytes(input),
        env=os.environ | (env or {}),
        cwd=cwd,
        timeout=timeout,
        capture_output=True,
        check=False,
    )
    done.stdout, done.stderr = (stream.decode(errors="replace") for stream in (done.stdout, done.stderr))
    return done


def _as_bytes(text):
    return text.encode() if isinstance(text, str) else text or b""


def json_lines(source):
    """The rows of a text, or of what a command printed. The command must have succeeded."""
    if not isinstance(source, str):
        assert source.returncode == 0, source.stderr
        source = source.stdout
    return [json.loads(line) for line in source.split("\n") if line]
