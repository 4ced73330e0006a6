"""Reduces what a turn did to hashes."""

import orjson

from driftline.events.activity import Activity
from driftline.events.hashing import hash_bytes
from driftline.events.policy import SystemPolicy
from driftline.events.reading import Reading
from driftline.events.turn import Turn


def read_activity(turn: Turn, output: str | None, reading: Reading, policy: SystemPolicy) -> Activity | None:
    """`output` is None where it is absent, redacted or truncated. `reading` has the belief already."""
    tool = turn.tool
    if tool is None:
        return None
    activity = Activity(failed=bool(tool.error))
    if tool.result is not None and tool.result != "__REDACTED__":
        activity.call = hash_bytes(orjson.dumps([tool.name, tool.arguments], option=orjson.OPT_SORT_KEYS))
        activity.result = hash_bytes(orjson.dumps(tool.result, option=orjson.OPT_SORT_KEYS))
    return activity
