"""The last step before the log, for the gateway, `send --kafka` and the SDK's Kafka transport alike."""

from typing import Any

import msgspec
import orjson

from driftline.events.parsing import Arrival, validate_turn
from driftline.events.policy import Policy, SystemPolicy
from driftline.events.reading import Reading
from driftline.events.turn import Turn
from driftline.gateway.clipping import clip, encode
from driftline.gateway.no_text import without_text
from driftline.gateway.privacy import protect_turn
from driftline.gateway.redaction import redactor_for
from driftline.log.base import MAX_VALUE_BYTES, Entry
from driftline.observer.reading.conditions import judge_ahead
from driftline.observer.reading.read import read_turn

# Every span waits in its run's reorder window, which must have room for several.
MAX_SPAN_BYTES = 250_000


def prepare(arrival: Arrival, policy: Policy) -> Entry:
    """The record for a turn, redacted and clipped. Raises InvalidTurnError if it cannot be made to fit.

    Where any text goes, the record carries what the fold would have read from it.
    """
    return prepare_under(arrival, policy.for_system(arrival.turn.system))[0]


def prepare_under(arrival: Arrival, rules: SystemPolicy) -> tuple[Entry, bool]:
    """The record, and whether it was clipped."""
    turn, privacy = arrival.turn, rules.privacy
    limit = MAX_VALUE_BYTES if turn.span is None else MAX_SPAN_BYTES
    fits = len(arrival.body) <= limit
    hides = privacy.active and not (privacy.keep_text and redactor_for(privacy).passes(arrival.body))
    if fits and not hides:
        return Entry(turn.run_id.encode(), arrival.body), False
    # Reading a large turn takes several times its size, so that comes before a second copy does.
    reading = None if fits else _reading(arrival, rules)
    whole: dict[str, Any] = orjson.loads(arrival.body)
    data = protect_turn(whole, turn, rules) if hides else whole
    if fits and data == whole:
        return Entry(turn.run_id.encode(), arrival.body), False

    reading = reading or _reading(arrival, rules)
    if not privacy.keep_text:
        data["reading"] = without_text(reading, turn.run_id)
    elif reading.claim_value is not None and hides:
        data["reading"] = msgspec.to_builtins(_without_hidden_number(reading, turn, data, rules))
    else:
        data["reading"] = msgspec.to_builtins(reading)
    key = str(data["run_id"] if hides else turn.run_id).encode()
    if len(body := encode(data)) <= limit:
        return Entry(key, body), False
    del body
    return Entry(key, clip(data, limit)), True


def _reading(arrival: Arrival, rules: SystemPolicy) -> Reading:
    reading = arrival.reading or read_turn(arrival.turn, rules)
    reading.rules = reading.rules or judge_ahead(arrival, rules)
    return reading


def _without_hidden_number(
    reading: Reading, turn: Turn, redacted: dict[str, Any], rules: SystemPolicy
) -> Reading:
    """A reading keeps one thing as it was written, the claim's first number, which may have been hidden."""
    if read_turn(validate_turn(redacted).turn, rules).claim_value == read_turn(turn, rules).claim_value:
        return reading
    return msgspec.structs.replace(reading, claim_value=None)
