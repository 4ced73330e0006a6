"""How fast coding sessions are audited, and what following them costs.

The sessions are generated in Claude Code's format, with this project's source as what the tools return.
Speed is for each second of CPU, start-up included, so that a busy machine changes it little.
"""

import json
import os
import random
import subprocess
import time
import uuid
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import psutil

import driftline
from benchmarks.speed.bench import Bench, Figures
from benchmarks.speed.builds import Build
from benchmarks.speed.turns import audit

CALLS_IN_A_SESSION = 200
IDLE_S = 65
"""Long enough for one of the follower's rescans."""

_PROJECTS = 50
_APPENDS = 20

_SOURCE = "".join(path.read_text() for path in sorted(Path(driftline.__file__).parent.rglob("*.py")))


def session(number: int, calls: int) -> Iterator[str]:
    """A call and its result take about 8 kB, as in real sessions."""
    chance = random.Random(number)
    shared = {"isSidechain": False, "userType": "external", "cwd": "/home/dev/shop", "gitBranch": "main"}

    def line(kind: str, content: Any, result: Any = None, **message: Any) -> str:
        ids = {"sessionId": f"session-{number}", "uuid": str(uuid.UUID(int=chance.getrandbits(128)))}
        record = {
            "type": kind,
            "message": {"role": kind, "content": content, **message},
            "toolUseResult": result,
        }
        return json.dumps(shared | ids | record | {"timestamp": "2026-03-01T10:00:00.000Z"}) + "\n"

    yield line("user", "Make the checkout's tests pass.")
    for step in range(calls):
        start = chance.randrange(len(_SOURCE) - 50_000)
        text = _SOURCE[start : start + min(int(chance.expovariate(1 / 3000)), 50_000)]
        usage = {"input_tokens": 4, "cache_read_input_tokens": 20_000 + 900 * step, "output_tokens": 120}
        reply = {"id": f"msg_{number}_{step}", "model": "claude-sonnet-4-5", "usage": usage}
        call = {"type": "tool_use", "id": f"call_{step}", "name": chance.choice(["Read", "Grep", "Bash"])}
        yield line("assistant", [{"type": "text", "text": _SOURCE[start - 150 : start]}], **reply)
        yield line("assistant", [call | {"input": {"path": f"src/part{step}.py", "offset": step}}], **reply)
        yield line(
            "user", [{"type": "tool_result", "tool_use_id": call["id"], "content": text}], {"stdout": text}
        )


def sessions(bench: Bench) -> None:
    with bench.scratch() as folder:
        size = number = 0
        while size < bench.sized(1000) * 1e6:
            number += 1
            size += (folder / f"{number}.jsonl").write_text("".join(session(number, CALLS_IN_A_SESSION)))
        trial = partial(_audit_trial, folder, size)
        bench.measure(f"Auditing {size / 1e6:,.0f} MB in one process", trial, needs="send --follow")
    files = max(_APPENDS, bench.sized(2000))
    bench.measure(
        f"Following {files:,} files", partial(_following_trial, bench, files), needs="send --follow"
    )


def _audit_trial(folder: Path, size: int, build: Build) -> Figures:
    usage = audit(build, folder)
    return {"MB a CPU second": size / 1e6 / usage.cpu_s, "Peak memory, MB": usage.peak_mb}


def _following_trial(bench: Bench, files: int, build: Build) -> Figures:
    with (
        bench.scratch() as folder,
        build.service("serve", "--data", folder / "data", directory=folder) as server,
    ):
        for number in range(files):
            (project := folder / "logs" / f"project-{number % _PROJECTS}").mkdir(parents=True, exist_ok=True)
            (project / f"{number}.jsonl").write_text("".join(session(number, 1)))
        command = build.command("send", "--follow", folder / "logs", "--to", server.url, "--state", folder)
        env = os.environ | build.env
        with subprocess.Popen(
            command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as follower:
            try:
                assert follower.stderr is not None
                follower.stderr.readline()
                time.sleep(2)
                idle = psutil.Process(follower.pid).cpu_percent(IDLE_S * bench.scale)
                delay = max(_delay(folder / "logs", number, server.url) for number in range(_APPENDS))
            finally:
                follower.terminate()
    return {
        "While they are idle, % of a core": idle,
        f"From a new line to its summary, worst of {_APPENDS}, s": delay,
    }


def _delay(logs: Path, number: int, url: str) -> float:
    with (logs / f"project-{number}" / f"{number}.jsonl").open("a") as file:
        file.writelines(list(session(number, 2))[4:])
    start = time.monotonic()
    with httpx.Client(base_url=url, trust_env=False) as client:
        while client.get(f"/v1/runs/session-{number}").json()["tool_calls"] < 2:
            time.sleep(0.02)
    return time.monotonic() - start
