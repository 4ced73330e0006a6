"""What reporting a 1 kB turn costs its caller, with the server up, down and hung.

Each call is timed on its own by the wall clock, so waiting for the sender's thread is included.
"""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.speed.bench import Bench, Figures
from benchmarks.speed.builds import THIS_TREE, Build

BUDGET_US = 50.0

_RATE = 1000
_CALLER = Path(__file__).with_name("sdk_caller.py")


def cost_to_caller(bench: Bench) -> None:
    turns = bench.sized(5000) + 1
    for server in ("down", "hung", "up"):
        paced = partial(_trial, bench, "client", server, turns, _RATE)
        bench.measure(f"Client, server {server}, {_RATE:,} turns a second", paced)
        bench.measure(
            f"Client, server {server}, tight loop", partial(_trial, bench, "client", server, 10 * turns, 0)
        )
    watching = partial(_trial, bench, "corridor", "up", turns, _RATE)
    bench.measure(f"Corridor, server up, {_RATE:,} turns a second", watching)


def _trial(bench: Bench, caller: str, server: str, turns: int, rate: int, build: Build) -> Figures:
    with _server(bench, build, server) as url:
        figures: Figures = json.loads(build.run_python(_CALLER, url, turns, rate, caller, server))
    if build == THIS_TREE and caller == "client" and figures["Mean, µs"] >= BUDGET_US:
        bench.miss(f"With the server {server}, the client's mean reached its budget of {BUDGET_US:g} µs.")
    return figures


@contextmanager
def _server(bench: Bench, build: Build, state: str) -> Iterator[str]:
    if state == "up":
        with (
            bench.scratch() as data,
            build.service("serve", "--data", data, directory=bench.directory) as server,
        ):
            yield server.url
        return
    # A port of our own that refuses connections, or takes them and never answers.
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if state == "hung":
            port.listen()
        yield f"http://127.0.0.1:{port.getsockname()[1]}"
