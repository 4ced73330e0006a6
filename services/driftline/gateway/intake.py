"""The last step before the log, for the gateway, `send --kafka` and the SDK's Kafka transport alike."""

from typing import Any

import msgspec
import orjson

from driftline.events.parsing import Arrival
from driftline.events.policy import Policy
from driftline.gateway.clipping import clip, encode
from driftline.log.base import MAX_VALUE_BYTES, Entry
from driftline.observer.read import read_turn

# Every span waits in its run's reorder window, which must have room for several.
MAX_SPAN_BYTES = 250_000


def prepare(arrival: Arrival, policy: Policy) -> Entry:
    """The record for a turn, redacted and clipped. Raises InvalidTurnError if it cannot be made to fit."""
    return prepare_noting_clips(arrival, policy)[0]


def prepare_noting_clips(arrival: Arrival, policy: Policy) -> tuple[Entry, bool]:
    turn = arrival.turn
    rules = policy.for_system(turn.system)
    limit = MAX_VALUE_BYTES if turn.span is None else MAX_SPAN_BYTES
    if len(arrival.body) <= limit:
        return Entry(turn.run_id.encode(), arrival.body), False
    data: dict[str, Any] = orjson.loads(arrival.body)
    data["reading"] = msgspec.to_builtins(arrival.reading or read_turn(turn, rules))
    body = encode(data)
    too_large = len(body) > limit
    return Entry(turn.run_id.encode(), clip(data, limit) if too_large else body), too_large
