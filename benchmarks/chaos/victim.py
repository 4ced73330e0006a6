"""driftline's own command, with tripwires between the steps of a commit.

When the file `tripwire-<pid>` in the working directory holds "STEP SIGNAL", the process sends itself that
signal the next time that it reaches the step with turns in hand.
"""

import os
import signal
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


if __name__ == "__main__":
    from driftline.cli.app import main

    for name, place in STEPS.items():
        _wire(name, *place)
    main()
