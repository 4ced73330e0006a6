"""Whether notifications get through."""

import asyncio
import time
from collections.abc import Iterator, Mapping

from driftline.audit.deliveries import read_deliveries
from driftline.audit.doctor.facts import Check
from driftline.log.base import Log

# A receiver that fails is tried every few seconds, so an older failure is of one that is no longer in use.
_RECENT_S = 600


async def check_deliveries(log: Log) -> list[Check]:
    errors: dict[str, str | None] = {}
    for deliveries in await asyncio.gather(*(read_deliveries(log, each) for each in range(log.partitions))):
        for name, delivery in deliveries.items():
            if time.time() - delivery.at < _RECENT_S:
                errors[name] = errors.get(name) or delivery.error
    return list(receiver_checks(errors))


def receiver_checks(errors: Mapping[str, str | None]) -> Iterator[Check]:
    for name, error in sorted(errors.items()):
        if error is None:
            yield Check("notify", "ok", f"{name}: no delivery is failing")
        else:
            fix = "mend the receiver or its URL, and try it with `driftline notify-test`; nothing is lost"
            yield Check("notify", "fail", f"{name}: {error}", fix)
