"""The record of deliveries, as a log holds it."""

import msgspec

from driftline.events.deliveries import Delivery
from driftline.log.base import Log


async def read_deliveries(log: Log, partition: int) -> dict[str, Delivery]:
    """The latest of each receiver."""
    latest = {each.key: each.value async for batch in log.read("deliveries", partition) for each in batch}
    deliveries = (msgspec.json.decode(value, type=Delivery) for value in latest.values() if value)
    return {each.receiver: each for each in deliveries}
