"""Arize Phoenix beside driftline, on the same spans in protobuf, until all are stored."""

import asyncio
import contextlib
import sqlite3
import time
from pathlib import Path

import psutil

from benchmarks.span_workloads import Request, batched, real_requests
from benchmarks.speed.bench import Bench, Figures
from benchmarks.speed.builds import CACHE, BenchError, Build, environment
from benchmarks.speed.server import Outcome, post, span_warm_up, through_server
from benchmarks.speed.spans import BATCH_SPANS, check_findings
from benchmarks.speed.usage import folder_bytes, metered
from benchmarks.workloads import ROOT
from deploy.stack import Process, free_port
from deploy.stack.process import LOOPBACK, answers

_PINS = Path(__file__).with_name("phoenix.txt")
_SETTINGS = {
    "PYTHONPATH": "",
    "PHOENIX_HOST": LOOPBACK,
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    "PHOENIX_ENABLE_MCP_SERVER": "false",
    "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "NONE",
}
_STALLED_S = 300


def side_by_side(bench: Bench) -> None:
    if not bench.has_corpus("cases/spans"):
        return
    pins = [line for line in _PINS.read_text().splitlines() if not line.startswith("#")]
    release = next(pin for pin in pins if pin.startswith("arize-phoenix=="))
    bench.note(f"`{release}` runs on SQLite. It takes no log records, so it is spared them.")
    python, copies = environment(CACHE / "phoenix", *pins), bench.sized(2)
    requests = list(batched(real_requests(copies, "protobuf"), BATCH_SPANS))
    with bench.scratch() as folder:
        plain_install = environment(folder / "venv", "--constraint", ROOT / "constraints.txt", ROOT)
        installed = _installed_mb(plain_install), _installed_mb(python)

    def trial(build: Build) -> Figures:
        ours = asyncio.run(through_server(bench, build, requests))
        check_findings(bench, build, ours, copies)
        theirs = _through_phoenix(bench, python, [request for request in requests if request.spans])
        pairs = {
            "CPU, s": (ours.usage.cpu_s, theirs.usage.cpu_s),
            "Peak memory, MB": (ours.usage.peak_mb, theirs.usage.peak_mb),
            "Disk, MB": (ours.disk_bytes / 1e6, theirs.disk_bytes / 1e6),
            "Installed, MB": installed,
        }
        return {
            f"{measure}: {name}": value
            for measure, pair in pairs.items()
            for name, value in zip(("driftline", "Phoenix"), pair, strict=True)
        }

    spans, size = sum(each.spans for each in requests), sum(len(each.body) for each in requests)
    bench.measure(f"{spans:,} spans, {size / 1e6:.1f} MB", trial)


def _through_phoenix(bench: Bench, python: Path, requests: list[Request]) -> Outcome:
    url = f"http://{LOOPBACK}:{(port := free_port())}"
    with bench.scratch() as data:
        with Process(
            [str(python), "-P", str(Path(__file__).with_name("phoenix_server.py")), "serve"],
            bench.directory / "phoenix.log",
            lambda: answers(f"{url}/readyz"),
            env=_SETTINGS | {"PHOENIX_PORT": str(port), "PHOENIX_WORKING_DIR": str(data)},
            cwd=data,
            timeout=_STALLED_S,
        ) as server:
            _require_loopback(server)
            post(url, first := span_warm_up())
            _until_stored(data, first)
            with metered(server.pid) as usage:
                sent = post(url, requests)
                _until_stored(data, first + requests)
        return Outcome(usage, sent, folder_bytes(data))


def _require_loopback(server: Process) -> None:
    for socket in psutil.Process(server.pid).net_connections():
        if socket.status == psutil.CONN_LISTEN and socket.laddr and socket.laddr[0] != LOOPBACK:
            raise BenchError(f"Phoenix listens on {socket.laddr[0]}, beyond loopback")


def _until_stored(data: Path, requests: list[Request]) -> None:
    """Phoenix replies first, and stores later."""
    wanted, before, moved_at = sum(request.spans for request in requests), -1, time.monotonic()
    with contextlib.closing(sqlite3.connect(f"{(data / 'phoenix.db').as_uri()}?mode=ro", uri=True)) as db:
        while (stored := db.execute("SELECT count(*) FROM spans").fetchall()[0][0]) < wanted:
            if stored != before:
                before, moved_at = stored, time.monotonic()
            elif time.monotonic() - moved_at > _STALLED_S:
                raise BenchError(f"Phoenix stopped at {stored} of {wanted} spans")
            time.sleep(0.2)


def _installed_mb(python: Path) -> float:
    """Without the bytecode that running it leaves."""
    packages = python.parents[1] / "lib"
    return (folder_bytes(packages) - folder_bytes(packages, "**/*.pyc")) / 1e6
