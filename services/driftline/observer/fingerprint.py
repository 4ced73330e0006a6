"""Reduces what a turn did to hashes."""

from driftline.events.activity import Activity
from driftline.events.hashing import hash_text
from driftline.events.policy import SystemPolicy
from driftline.events.reading import Reading
from driftline.events.turn import Turn


def read_activity(turn: Turn, output: str | None, reading: Reading, policy: SystemPolicy) -> Activity | None:
    """`output` is None where it is absent, redacted or truncated. `reading` has the belief already."""
    if turn.tool is None or turn.tool.result is None:
        return None
    return Activity(result=hash_text(str(turn.tool.result)))
