"""The last step before the log, for the gateway, `send --kafka` and the SDK's Kafka transport alike."""

from typing import Any

import msgspec
import orjson

from driftline.events.parsing import Arrival, validate_turn
from driftline.events.policy import Policy, SystemPolicy
from driftline.events.reading import Reading
from driftline.gateway.clipping import clip, encode
from driftline.gateway.privacy import protect_turn
from driftline.log.base import MAX_VALUE_BYTES, Entry
from driftline.observer.reading.read import read_turn

# Every span waits in its run's reorder window, which must have room for several.
MAX_SPAN_BYTES = 250_000


def prepare(arrival: Arrival, policy: Policy) -> Entry:
    """The record for a turn, redacted and clipped. Raises InvalidTurnError if it cannot be made to fit.

    Where any text goes, the record carries what the fold would have read from it.
    """
    return prepare_noting_clips(arrival, policy)[0]


def prepare_noting_clips(arrival: Arrival, policy: Policy) -> tuple[Entry, bool]:
    turn = arrival.turn
    rules = policy.for_system(turn.system)
    limit = MAX_VALUE_BYTES if turn.span is None else MAX_SPAN_BYTES
    fits = len(arrival.body) <= limit
    if fits and not rules.privacy.active:
        return Entry(turn.run_id.encode(), arrival.body), False
    whole: dict[str, Any] = orjson.loads(arrival.body)
    data = protect_turn(whole, turn, rules) if rules.privacy.active else whole
    if fits and data == whole:
        return Entry(turn.run_id.encode(), arrival.body), False

    reading = arrival.reading or read_turn(turn, rules)
    if reading.claim_value is not None and rules.privacy.patterns:
        reading = _without_hidden_number(reading, arrival, whole, rules)
    data["reading"] = msgspec.to_builtins(reading)
    key = str(data["run_id"] if rules.privacy.active else turn.run_id).encode()
    body = encode(data)
    return (Entry(key, body), False) if len(body) <= limit else (Entry(key, clip(data, limit)), True)


def _without_hidden_number(
    reading: Reading, arrival: Arrival, whole: dict[str, Any], rules: SystemPolicy
) -> Reading:
    """A reading keeps one thing as it was written, the claim's first number, which a pattern may forbid."""
    with_text = rules.model_copy(update={"privacy": rules.privacy.model_copy(update={"keep_text": True})})
    redacted = validate_turn(protect_turn(whole, arrival.turn, with_text)).turn
    if read_turn(redacted, rules).claim_value == read_turn(arrival.turn, rules).claim_value:
        return reading
    return msgspec.structs.replace(reading, claim_value=None)
