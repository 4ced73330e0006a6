"""The one fold. The worker, the embedded server, the audit and the in-process corridor all call it."""

from hashlib import sha256
from typing import Any

import orjson

from driftline.events.controls import Control, Embedding, Expire, Judgement, Release, Rest
from driftline.events.hashing import hash_text
from driftline.events.outputs import Signals
from driftline.events.parsing import DELIVERY_ID, Arrival, InvalidTurnError
from driftline.events.policy import Policy, SystemPolicy
from driftline.events.turn import Turn
from driftline.observer.detectors.anchor import anchor
from driftline.observer.detectors.corridor import corridor
from driftline.observer.findings import Outputs as Outputs
from driftline.observer.findings import observe, open_finding
from driftline.observer.order import ordering
from driftline.observer.reading.read import read_turn
from driftline.observer.state import MAX_AGENTS, SHARED_SEATS, RunState
from driftline.observer.step import Step

# Raise this whenever the same log and policy would give another output. The log records it.
FOLD_VERSION = 1

_USAGE_KEYS = ("input", "output", "input_tokens", "output_tokens", "prompt_tokens", "completion_tokens")


def fold(state: RunState | None, event: Arrival | Control, policy: Policy) -> tuple[RunState | None, Outputs]:
    """Takes over `state`, which is None before a run's first turn and after it expires."""
    outputs = Outputs()
    if isinstance(event, Arrival):
        state = state or RunState(event.turn.run_id, event.turn.system)
        fold_turn(state, event, policy, outputs)
    elif state is not None and not fold_control(state, event, policy, outputs):
        state = None
    return state, outputs


def fold_turn(state: RunState, arrival: Arrival, policy: Policy, outputs: Outputs) -> None:
    """Raises InvalidTurnError, and changes nothing, if the turn belongs to another system than its run."""
    if step := place_turn(state, arrival, policy, outputs):
        observe(state, step, outputs)


def place_turn(state: RunState, arrival: Arrival, policy: Policy, outputs: Outputs) -> Step | None:
    """The first half of `fold_turn`. The step that it returns must be observed before its run goes on."""
    turn = arrival.turn
    if refusal := refuse_other_system(state, turn):
        raise refusal
    rules = policy.for_system(state.system)
    if turn.end_of_run:
        state.order.arrivals += 1
        stop_waiting(state, policy, outputs)
        state.phase = "ended"
        return None
    return _place_all(state, ordering.admit(state.order, arrival, rules), rules, policy.digest, outputs)


def refuse_other_system(state: RunState, turn: Turn) -> InvalidTurnError | None:
    # A trace may cross services, and its run keeps the first one's name.
    if turn.system == state.system or turn.span is not None:
        return None
    detail = f"system is {turn.system!r}, but run {state.run_id!r} belongs to {state.system!r}"
    return InvalidTurnError("system_mismatch", detail)


def stop_waiting(state: RunState, policy: Policy, outputs: Outputs) -> None:
    """Folds every turn that is still in the reorder window, because no more will come."""
    while state.order.waiting:
        fold_control(state, Release(run_id=state.run_id, arrivals=state.order.arrivals), policy, outputs)


def fold_control(state: RunState, control: Control, policy: Policy, outputs: Outputs) -> bool:
    """Whether the run's state lives on."""
    rules = policy.for_system(state.system)
    match control:
        case Release():
            placed = ordering.release(state.order, control.arrivals, rules)
            if step := _place_all(state, placed, rules, policy.digest, outputs):
                observe(state, step, outputs)
        case Rest() if control.arrivals == state.order.arrivals:
            state.open_findings.clear()
            if state.phase == "live":
                state.phase = "idle"
        case Expire() if control.arrivals == state.order.arrivals:
            return False
        case Embedding():
            if alarm := corridor.note_embedding(state.corridor, control, rules):
                open_finding(state, alarm, control.turn, control.agent, outputs)
        case Judgement():
            anchor.note_judgement(state.anchor, control)
    return True


def _place_all(
    state: RunState, placed: ordering.Placed, rules: SystemPolicy, digest: str, outputs: Outputs
) -> Step | None:
    """Observes all but the last, which it returns."""
    step = None
    for number, arrival in placed:
        if step is not None:
            observe(state, step, outputs)
        step = _place(state, number, arrival, rules, digest)
        outputs.steps.append(step)
    window = state.order.span_window
    if window is not None and window.ended and not window.waiting:
        state.phase = "ended"
    return step


def _place(state: RunState, number: int, arrival: Arrival, rules: SystemPolicy, digest: str) -> Step:
    turn = arrival.turn
    agent = turn.agent
    reading = arrival.reading or read_turn(turn, rules)
    body = arrival.body if turn.event_id is None else chained_body(arrival)
    state.chain = sha256(state.chain.encode() + body).hexdigest()
    signals = Signals(state.run_id, state.system, number, agent, digest, state.chain, reading.readable)
    seat = state.seats.get(agent)
    if seat is None:
        seat = _new_seat(state, agent)
    _tally(state, turn, reading.readable)
    return Step(number, seat, turn, reading, rules, signals, state.open_findings, body)


def chained_body(arrival: Arrival) -> bytes:
    """What identifies a turn's content, however it was delivered."""
    event_id = arrival.turn.event_id
    if event_id is None or not event_id.startswith(DELIVERY_ID):
        return arrival.body
    return arrival.body.replace(b'"event_id":%b,' % orjson.dumps(event_id), b"", 1)


def _new_seat(state: RunState, agent: str) -> int:
    if len(state.seats) >= MAX_AGENTS:
        return MAX_AGENTS + hash_text(agent) % SHARED_SEATS
    return state.seats.setdefault(agent, len(state.seats))


def _tally(state: RunState, turn: Turn, readable: bool) -> None:
    state.turns += 1
    state.readable_turns += readable
    state.phase = "ended" if turn.final else "live"
    # A backfilled run that carries on live can page again.
    state.backfill = turn.backfill is True
    if turn.tool is not None:
        state.tool_calls += 1
    if turn.tokens is not None:
        state.tokens = min((state.tokens or 0) + _token_total(turn.tokens), 2**53)
    if turn.agent_count is not None:
        state.trajectory.agent_count = turn.agent_count
    if turn.ground_truth is not None:
        state.decision.ground_truth = turn.ground_truth
    state.experiment = state.experiment or turn.experiment
    state.condition = state.condition or turn.condition
    state.cohort = state.cohort or turn.cohort
    state.model = state.model or turn.model


def _token_total(tokens: int | dict[str, Any]) -> int:
    if isinstance(tokens, int):
        return tokens
    counts = {key: count for key, count in tokens.items() if type(count) is int and count >= 0}
    return counts.get("total") or counts.get("total_tokens") or sum(counts.get(key, 0) for key in _USAGE_KEYS)
