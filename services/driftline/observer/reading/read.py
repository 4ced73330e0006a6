"""Everything that is read from a turn's text. The rest of the fold sees only the result."""

from collections.abc import Iterable
from typing import Any

from driftline.events.parsing import Arrival
from driftline.events.policy import Policy, SystemPolicy
from driftline.events.reading import MAX_STEP, Reading
from driftline.events.turn import REDACTED, Turn
from driftline.observer.reading.belief import belief_values, read_belief
from driftline.observer.reading.contract_checks import belief_breach, label_miss, schema_breach
from driftline.observer.reading.find_json import find_object, parse_strictly
from driftline.observer.reading.fingerprint import read_activity

_NO_BELIEF = (None,) * 5


def read_ahead(arrivals: Iterable[Arrival], policy: Policy) -> None:
    """Changes no result. A stage that runs over many turns at once stays in the CPU's caches."""
    for arrival in arrivals:
        turn = arrival.turn
        # A span is read under its run's system, which may not be its own.
        if arrival.reading is None and turn.span is None:
            arrival.reading = read_turn(turn, policy.for_system(turn.system))


def read_turn(turn: Turn, policy: SystemPolicy) -> Reading:
    output = turn.output if turn.content is None and turn.output != REDACTED else None
    reading = Reading()
    values: tuple[Any, ...] = _NO_BELIEF
    # An empty output beside a tool call is a bare call; alone, it is an answer that says nothing.
    if output is not None and (turn.tool is None or output.strip()):
        reading.checked = True
        if turn.expected is not None:
            reading.differs = output != turn.expected
        values = _read_output(output, reading, policy)

    _, claim, stance, confidence, evidence = values
    if (given := turn.belief) is not None:
        claim = claim if given.claim is None else given.claim
        stance = stance if given.stance is None else given.stance
        confidence = confidence if given.confidence is None else given.confidence
        evidence = evidence if given.evidence_ids is None else given.evidence_ids
    if given is not None or values is not _NO_BELIEF:
        read_belief(reading, claim, stance, confidence, evidence, policy.confidence_scale)

    reading.readable = (
        output is not None or reading.has_belief or turn.tool is not None or turn.interaction is not None
    )
    reading.activity = read_activity(turn, output, reading, policy)
    return reading


def _read_output(output: str, reading: Reading, policy: SystemPolicy) -> tuple[Any, ...]:
    """Checks the contract's terms, and returns the belief's five values."""
    fields, contract = policy.belief_fields, policy.contract
    strict = parse_strictly(output)
    found: dict[str, Any] | None
    if isinstance(strict, str):
        reading.parse_error = strict
        found = find_object(output, fields.top_level, fields.confidence.partition(".")[0])
        reading.unwrapped = found is not None
    else:
        found = strict

    values: tuple[Any, ...] = _NO_BELIEF
    if found is not None:
        values = belief_values(found, fields)
        reading.has_all_belief_keys = found.keys() >= fields.top_level.keys()
        if type(values[0]) is int:
            reading.step = values[0] if -MAX_STEP <= values[0] <= MAX_STEP else MAX_STEP

    if contract == "auto" or contract == "belief":
        if not isinstance(strict, str):
            reading.logic_error = belief_breach(strict, values, policy)
    elif contract == "json_schema":
        if not isinstance(strict, str):
            reading.logic_error = schema_breach(strict, policy)
    elif contract == "labels" and policy.labels is not None:
        # A label is not JSON, so a miss is a logic failure and nothing is a parse failure.
        reading.parse_error = None
        reading.label_miss, reading.logic_error = label_miss(output, policy.labels) or (None, None)
    return values
