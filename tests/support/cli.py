"""The command line as a user runs it: in a process of its own."""

import os
import subprocess
import sys


def run_cli(*args, input=None, env=None, cwd=None, timeout=120):
    """Runs `driftline ARGS` to its end. The result has `returncode`, and `stdout` and `stderr` as text."""
    done = subprocess.run(
        [sys.executable, "-m", "driftline", *map(str, args)],
        input=input.encode() if isinstance(input, str) else input or b"",
        env=os.environ | (env or {}),
        cwd=cwd,
        timeout=timeout,
        capture_output=True,
        check=False,
    )
    done.stdout, done.stderr = (stream.decode(errors="replace") for stream in (done.stdout, done.stderr))
    return done
