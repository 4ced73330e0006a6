"""driftline's own command, with tripwires between the steps of a commit.

When the file `tripwire-<pid>` in the working directory holds "STEP SIGNAL", the process sends itself that
signal the next time that it reaches the step with turns in hand. While the file `wrong-clock` is there, its
wall clock is a year ahead. While `full-temporary-folder` is, none of its scratch files can grow.
"""

import os
import signal
import sqlite3
import time
from pathlib import Path
from typing import Any

from aiokafka import AIOKafkaProducer

from driftline.processor.claim import Claim
from driftline.processor.faust_app import Group

STEPS = {
    "before its outputs": (Claim, "_publish"),
    "between outputs and state": (Claim, "_write_state"),
    "inside the state's transaction": (AIOKafkaProducer, "commit_transaction"),
    "between state and offset": (Group, "commit_offset"),
}
WRONG_CLOCK = "wrong-clock"
FULL_TEMPORARY_FOLDER = "full-temporary-folder"


def tripwire(directory: Path, pid: int) -> Path:
    return directory / f"tripwire-{pid}"


def _wire(step: str, owner: type, method: str) -> None:
    original, path = getattr(owner, method), tripwire(Path.cwd(), os.getpid())

    async def wired(*arguments: Any) -> Any:
        if path.exists():
            armed, _, name = path.read_text().rpartition(" ")
            if armed == step:
                path.unlink()
                os.kill(os.getpid(), signal.Signals[name])
        return await original(*arguments)

    setattr(owner, method, wired)


def _wire_clock() -> None:
    true_time = time.time
    time.time = lambda: true_time() + 365 * 86_400 * os.path.exists(WRONG_CLOCK)  # noqa: PTH110


class _Scratch(sqlite3.Connection):
    """A small file system needs privileges. At its limit of pages SQLite fails with the same error."""

    def execute(self, *arguments: Any) -> sqlite3.Cursor:
        super().execute(f"PRAGMA max_page_count = {1 if Path(FULL_TEMPORARY_FOLDER).exists() else 2**30}")
        return super().execute(*arguments)


def _wire_scratch_files() -> None:
    connect = sqlite3.connect

    def wired(name: Any, **options: Any) -> Any:
        return connect(name, **options, factory=sqlite3.Connection if name else _Scratch)

    sqlite3.connect = wired  # type: ignore[assignment]


if __name__ == "__main__":
    from driftline.cli.app import main

    for name, place in STEPS.items():
        _wire(name, *place)
    _wire_clock()
    _wire_scratch_files()
    main()
