"""Everything that is read from a turn's text. The rest of the fold sees only the result."""

from collections.abc import Iterable
from typing import Any

import msgspec

from driftline.events.activity import Activity
from driftline.events.hashing import hash_bytes
from driftline.events.parsing import Arrival
from driftline.events.policy import Policy, SystemPolicy
from driftline.events.reading import MAX_EVIDENCE_IDS, MAX_STEP, Reading
from driftline.events.speech import Speech
from driftline.events.turn import REDACTED, Turn
from driftline.observer.reading.belief import belief_values, read_belief
from driftline.observer.reading.contract_checks import belief_breach, label_miss, schema_breach
from driftline.observer.reading.degenerate import is_degenerate
from driftline.observer.reading.find_json import find_object, parse_strictly
from driftline.observer.reading.fingerprint import canonical, read_activity
from driftline.observer.reading.identifiers import read_marks, read_prompt_marks
from driftline.observer.reading.prose_confidence import may_state_confidence, read_prose_confidence
from driftline.observer.reading.speech import read_speech
from driftline.observer.reading.words import USERS

_CUT = " …"
_CACHED_BYTES = 65_536
_NO_BELIEF = (None,) * 5


def read_ahead(arrivals: Iterable[Arrival], policy: Policy) -> None:
    """Changes no result. A stage that runs over many turns at once stays in the CPU's caches."""
    # A span is read under its run's system, which may not be its own.
    unread = [each for each in arrivals if each.reading is None and each.turn.span is None]
    work = [(each.turn, Reading(), policy.for_system(each.turn.system)) for each in unread]
    for turn, reading, rules in work:
        _read_belief(turn, reading, rules)
        _read_context(turn, reading)
    calls = [each for each in work if each[0].tool is not None]
    messages = [each for each in work if each[0].tool is None and not each[1].has_belief]
    for stage in (_read_deeds, _read_prose):
        for turn, reading, rules in calls + messages:
            stage(turn, reading, rules)
    for arrival, (_, reading, _) in zip(unread, work, strict=True):
        arrival.reading = reading


def read_turn(turn: Turn, policy: SystemPolicy) -> Reading:
    reading = Reading()
    _read_belief(turn, reading, policy)
    _read_context(turn, reading)
    _read_deeds(turn, reading, policy)
    _read_prose(turn, reading, policy)
    return reading


def join_readings(step: Reading, execution: Reading) -> Reading:
    """For a call that came in two parts: the model's request, and the tool's execution. Changes `step`."""
    asked, done = step.activity or Activity(), execution.activity or Activity()
    step.activity = msgspec.structs.replace(done, call=done.call if asked.call is None else asked.call)
    step.readable = step.readable or execution.readable
    step.evidence = (*step.evidence, *execution.evidence)[:MAX_EVIDENCE_IDS]
    if execution.has_belief and not step.has_belief:
        for name in ("has_belief", "confidence", "rescaled", "claim", "claim_value", "stance"):
            setattr(step, name, getattr(execution, name))
    step.learned, step.partial = execution.learned, step.partial or execution.partial
    if execution.rules is not None:
        asked_of = step.rules or {}
        step.rules = asked_of | {key: hit or asked_of.get(key, False) for key, hit in execution.rules.items()}
    if step.request is None:
        step.request = execution.request
    elif execution.request is not None:
        step.request.source, step.request.paged = execution.request.source, execution.request.paged
    return step


def _read_belief(turn: Turn, reading: Reading, policy: SystemPolicy) -> None:
    output = _whole_output(turn)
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
        reading.readable = reading.has_belief


def _whole_output(turn: Turn) -> str | None:
    output = turn.output
    return output if turn.content is None and output != REDACTED else None


def _read_deeds(turn: Turn, reading: Reading, policy: SystemPolicy) -> None:
    output = _whole_output(turn)
    reading.activity = activity = read_activity(turn, output, reading, policy)
    reading.readable = (
        reading.has_belief
        or turn.interaction is not None
        or (output is not None if turn.tool is None else activity is not None and activity.call is not None)
    )


def _read_prose(turn: Turn, reading: Reading, policy: SystemPolicy) -> None:
    if reading.has_belief or not (output := turn.output):
        return
    if not reading.checked:
        if turn.content == "truncated" and is_degenerate(output):
            reading.speech = Speech(degenerate=True)
        return
    user, calls, text = turn.agent in USERS, turn.tool is not None, output.encode("utf-8", "replace")
    reading.speech = speech = read_speech(output, text, calls, user)
    if not calls:
        marks = read_marks(text, typed=user)
        reading.learned, reading.partial = marks or (), reading.partial or marks is None
    if not user and may_state_confidence(text):
        reading.confidence = read_prose_confidence(output, policy.confidence_scale)
        if reading.confidence is not None:
            reading.in_prose, reading.claim = True, None if speech is None else speech.answer


def _read_context(turn: Turn, reading: Reading) -> None:
    if turn.content is not None or turn.clipped or turn.output == REDACTED:
        reading.partial = True
    if turn.task:
        task = turn.task.encode("utf-8", "replace")
        reading.task = hash_bytes(task)
        _note_given(reading, task, typed=True)
    if turn.input is not None:
        _note_given(reading, canonical(turn.input)[0], typed=False)
    if turn.context:
        _note_given(reading, turn.context.encode("utf-8", "replace"), typed=True)
        reading.whole_prompt = True
        reading.partial = reading.partial or turn.context.endswith(_CUT)


def _note_given(reading: Reading, text: bytes, typed: bool) -> None:
    marks = (read_prompt_marks if len(text) < _CACHED_BYTES else read_marks)(text, typed)
    reading.given += marks or ()
    reading.partial = reading.partial or marks is None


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
        if type(step := values[0]) is int:
            reading.step = step if -MAX_STEP <= step <= MAX_STEP else MAX_STEP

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
