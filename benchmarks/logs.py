"""How fast coding sessions are audited, and what following them costs.

python -m benchmarks.logs [--megabytes 1000] [--jobs 1] [--idle-files 2000]

The sessions are generated in Claude Code's format, with this project's source as what the tools return.
Speed is for each second of CPU, start-up included, so that a busy machine changes it little.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx
import psutil

import driftline
from deploy.stack import Service

DRIFTLINE = [sys.executable, "-m", "driftline"]
CALLS_IN_A_SESSION = 200
IDLE_S = 65
"""Long enough for one of the follower's rescans."""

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


def measure_audit(folder: Path, megabytes: int, jobs: int) -> None:
    size = number = 0
    while size < megabytes * 1e6:
        number += 1
        size += (folder / f"{number}.jsonl").write_text("".join(session(number, CALLS_IN_A_SESSION)))
    command = [*DRIFTLINE, "audit", str(folder), "--embeddings", "off", "--jobs", str(jobs)]
    audit = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(audit.pid, 0)
    if status:
        sys.exit("the audit failed")
    rate = size / 1e6 / (used.ru_utime + used.ru_stime)
    peak = used.ru_maxrss / 1e3
    print(f"audit of {size / 1e6:,.0f} MB: {rate:.0f} MB for each second of CPU, in {peak:.0f} MB of memory")


def measure_following(folder: Path, files: int) -> None:
    for number in range(files):
        (project := folder / "logs" / f"project-{number % 50}").mkdir(parents=True, exist_ok=True)
        (project / f"{number}.jsonl").write_text("".join(session(number, 1)))
    with Service("serve", "--data", folder / "data", "--embeddings", "off") as server:
        command = [*DRIFTLINE, "send", "--follow", str(folder / "logs"), "--to", server.url]
        with subprocess.Popen([*command, "--state", str(folder)], stderr=subprocess.PIPE) as follower:
            try:
                assert follower.stderr is not None
                follower.stderr.readline()
                time.sleep(2)
                process = psutil.Process(follower.pid)
                print(f"following {files:,} idle files: {process.cpu_percent(IDLE_S):.2f} % of a core")
                delays = [_delay(folder / "logs", number, server.url) for number in range(20)]
                print(f"from an appended line to the server's summary: {max(delays):.2f} s at worst, of 20")
            finally:
                follower.terminate()


def _delay(logs: Path, number: int, url: str) -> float:
    with (logs / f"project-{number}" / f"{number}.jsonl").open("a") as file:
        file.writelines(list(session(number, 2))[4:])
    start = time.monotonic()
    with httpx.Client(base_url=url, trust_env=False) as client:
        while client.get(f"/v1/runs/session-{number}").json()["tool_calls"] < 2:
            time.sleep(0.02)
    return time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--idle-files", type=int, default=2000)
    options = parser.parse_args()
    if options.megabytes:
        with tempfile.TemporaryDirectory() as folder:
            measure_audit(Path(folder), options.megabytes, options.jobs)
    if options.idle_files:
        with tempfile.TemporaryDirectory() as folder:
            measure_following(Path(folder), options.idle_files)


if __name__ == "__main__":
    main()
