"""The policy that a log's processors last recorded."""

import msgspec

from driftline.events.controls import PolicyChange
from driftline.log.base import Log


async def last_policy_change(log: Log, partition: int) -> PolicyChange | None:
    """None if no processor has held the partition yet."""
    latest = None
    async for records in log.read("policies", partition):
        latest = records[-1].value
    return msgspec.json.decode(latest, type=PolicyChange) if latest else None
