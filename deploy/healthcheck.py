"""The image's health check: /readyz of whichever role runs in the container, on whichever port."""

import contextlib
import itertools
import os
import sys
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

PORTS = {"serve": 4318, "gateway": 4318, "explorer": 4319, "processor": 9464}


def address(command: Sequence[str], environment: Mapping[str, str]) -> str | None:
    """None unless it is a command line that starts a role."""
    words = [part for word in command for part in word.split("=", 1)]
    after = dict(itertools.pairwise(words))
    roles = [role for word, role in after.items() if Path(word).name == "driftline" and role in PORTS]
    if not roles:
        return None
    port = after.get("--port") or environment.get("DRIFTLINE_PORT") or PORTS[roles[0]]
    host = after.get("--host") or environment.get("DRIFTLINE_HOST") or "127.0.0.1"
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/readyz"


def commands() -> Iterator[list[str]]:
    """The role need not be the first process: there may be an init or a shell before it."""
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            yield path.read_text(errors="replace").split("\0")


if __name__ == "__main__":
    url = next(filter(None, (address(command, os.environ) for command in commands())), None)
    if url is None:
        sys.exit("no role of driftline is running")
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=4)
