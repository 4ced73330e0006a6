"""The one fold. Every runtime starts, folds and ends a run here."""

from collections.abc import Callable
from hashlib import sha256
from typing import Any, Literal, Self

import orjson

from driftline.events.controls import Control, Expire, Release, Rest
from driftline.events.hashing import hash_text
from driftline.events.outputs import Signals
from driftline.events.parsing import DELIVERY_ID, Arrival, InvalidTurnError
from driftline.events.policy import Policy, SystemPolicy
from driftline.events.turn import MAX_TAGS, Turn
from driftline.observer.detector import Detector
from driftline.observer.findings import Outputs, raise_alarm
from driftline.observer.order import ordering
from driftline.observer.reading.read import read_turn
from driftline.observer.state import DETECTORS, MAX_AGENTS, SHARED_SEATS, RunState
from driftline.observer.step import Step

# Raise this whenever the same log and policy would give another output. The log records it.
FOLD_VERSION = 2

_USAGE_KEYS = ("input", "output", "input_tokens", "output_tokens", "prompt_tokens", "completion_tokens")
_ON_TURN = [(name, each.on_turn) for name, each in DETECTORS.items() if each.on_turn is not Detector.on_turn]


def start_run(turn: Turn) -> RunState | None:
    """None if the event only speaks of turns sent before it."""
    return None if turn.end_of_run else RunState(turn.run_id, turn.system)


class Fold:
    """Changes the states that it is given in place. Until `finish`, only their order and counts are current.

    The whole fold does not fit the CPU's instruction cache, so one detector runs over turns of many runs
    before the next starts. Leaving a `with` block finishes.
    """

    def __init__(
        self,
        policy: Policy,
        outputs: Outputs | None = None,
        on_bug: Callable[[Step, Any, Exception], None] | None = None,
    ) -> None:
        """With `on_bug`, which gets the turn's `source`, a detector that raises stops no other."""
        self.outputs = outputs or Outputs()
        self._policy = policy
        self._on_bug = on_bug
        self._placed: dict[str, tuple[RunState, Step, Any]] = {}

    def turn(self, state: RunState, arrival: Arrival, source: Any = None) -> None:
        """Raises InvalidTurnError, and changes nothing, if the turn is of another system than its run."""
        turn = arrival.turn
        if refusal := refuse_other_system(state, turn):
            raise refusal
        if state.run_id in self._placed:
            self.finish()
        if turn.tags:
            _add_tags(state, turn.tags)
        if turn.end_of_run:
            state.order.arrivals += 1
            self.end(state, "ended", source)
        else:
            rules = self._policy.for_system(state.system)
            self._place(state, ordering.admit(state.order, arrival, rules), rules, source)

    def control(self, state: RunState, control: Control, source: Any = None) -> bool:
        """Whether the run's state lives on."""
        self.finish()
        rules = self._policy.for_system(state.system)
        match control:
            case Release():
                self._place(state, ordering.release(state.order, control.arrivals, rules), rules, source)
                self.finish()
            case Rest() if control.arrivals == state.order.arrivals:
                state.open_findings.clear()
                if state.phase == "live":
                    self._close(state, "idle")
            case Expire() if control.arrivals == state.order.arrivals:
                return False
            case _:
                for detector in state.detectors:
                    for alarm in detector.on_control(control, rules, state):
                        raise_alarm(state, detector, alarm, rules, self.outputs)
        return True

    def stop_waiting(self, state: RunState, source: Any = None) -> None:
        """Folds every turn that is still in the reorder window."""
        while state.order.waiting:
            self.control(state, Release(run_id=state.run_id, arrivals=state.order.arrivals), source)

    def end(self, state: RunState, phase: Literal["ended", "idle"], source: Any = None) -> None:
        """No more is expected: the sender has said so, or else the run's input is used up."""
        self.finish()
        self.stop_waiting(state, source)
        if phase == "ended" or state.phase == "live":
            self._close(state, phase)

    def finish(self) -> None:
        if not self._placed:
            return
        placed, self._placed = list(self._placed.values()), {}
        for name, on_turn in _ON_TURN:
            for state, step, source in placed:
                try:
                    for alarm in on_turn(detector := getattr(state, name), step, state):
                        raise_alarm(state, detector, alarm, step.policy, self.outputs)
                except Exception as error:
                    self._blame(step, source, error)
        for state, step, source in placed:
            if state.phase == "ended":
                try:
                    self._close(state, "ended")
                except Exception as error:
                    self._blame(step, source, error)
            step.signals.gate = state.gate

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.finish()

    def _place(self, state: RunState, placed: ordering.Placed, rules: SystemPolicy, source: Any) -> None:
        for number, arrival in placed:
            if state.run_id in self._placed:
                self.finish()
            step = _step(state, number, arrival, rules, self._policy.digest)
            self.outputs.steps.append(step)
            self._placed[state.run_id] = (state, step, source)
        window = state.order.span_window
        if window is not None and window.ended and not window.waiting:
            state.phase = "ended"
            if not placed:
                self._close(state, "ended")

    def _close(self, state: RunState, phase: Literal["ended", "idle"]) -> None:
        """Every way for a run to end comes here, or its verdict would depend on its pace."""
        state.phase = phase
        _withdraw_closing_signs(state)
        rules, signs = self._policy.for_system(state.system), len(state.signs)
        for detector in state.detectors:
            for alarm in detector.on_end(rules, state):
                raise_alarm(state, detector, alarm, rules, self.outputs)
        state.closing_signs = state.signs[signs:]

    def _blame(self, step: Step, source: Any, error: Exception) -> None:
        if self._on_bug is None:
            raise error
        self._on_bug(step, source, error)


def refuse_other_system(state: RunState, turn: Turn) -> InvalidTurnError | None:
    # A trace may cross services, and its run keeps the first one's name.
    if turn.system == state.system or turn.span is not None:
        return None
    detail = f"system is {turn.system!r}, but run {state.run_id!r} belongs to {state.system!r}"
    return InvalidTurnError("system_mismatch", detail)


def chained_body(arrival: Arrival) -> bytes:
    """What identifies a turn's content, however it was delivered."""
    event_id = arrival.turn.event_id
    if event_id is None or not event_id.startswith(DELIVERY_ID):
        return arrival.body
    return arrival.body.replace(b'"event_id":%b,' % orjson.dumps(event_id), b"", 1)


def next_link(chain: str, body: bytes) -> str:
    return sha256(chain.encode() + body).hexdigest()


def _step(state: RunState, number: int, arrival: Arrival, rules: SystemPolicy, digest: str) -> Step:
    turn = arrival.turn
    agent = turn.agent
    reading = arrival.reading or read_turn(turn, rules)
    body = arrival.body if turn.event_id is None else chained_body(arrival)
    state.chain = next_link(state.chain, body)
    state.latest_turn, state.latest_agent = number, agent
    signals = Signals(state.run_id, state.system, number, agent, digest, state.chain, reading.readable)
    seat = state.seats.get(agent)
    if seat is None:
        seat = _new_seat(state, agent)
    _tally(state, turn, reading.readable)
    return Step(number, seat, turn, reading, rules, signals, body)


def _new_seat(state: RunState, agent: str) -> int:
    if len(state.seats) >= MAX_AGENTS:
        return MAX_AGENTS + hash_text(agent) % SHARED_SEATS
    return state.seats.setdefault(agent, len(state.seats))


def _tally(state: RunState, turn: Turn, readable: bool) -> None:
    state.turns += 1
    state.readable_turns += readable
    state.phase = "ended" if turn.final else "live"
    if state.closing_signs:
        _withdraw_closing_signs(state)
    # A backfilled run that carries on live can page again.
    state.backfill = turn.backfill is True
    if turn.tool is not None:
        state.tool_calls += 1
    if turn.tokens is not None:
        state.tokens = min((state.tokens or 0) + _token_total(turn.tokens), 2**53)
    state.experiment = state.experiment or turn.experiment
    state.condition = state.condition or turn.condition
    state.cohort = state.cohort or turn.cohort
    state.model = state.model or turn.model


def _add_tags(state: RunState, tags: dict[str, str]) -> None:
    for key, value in tags.items():
        if len(state.tags) < MAX_TAGS:
            state.tags.setdefault(key, value)


def _withdraw_closing_signs(state: RunState) -> None:
    state.signs = [sign for sign in state.signs if sign not in state.closing_signs]
    state.closing_signs = []


def _token_total(tokens: int | dict[str, Any]) -> int:
    if isinstance(tokens, int):
        return tokens
    counts = {key: count for key, count in tokens.items() if type(count) is int and count >= 0}
    return counts.get("total") or counts.get("total_tokens") or sum(counts.get(key, 0) for key in _USAGE_KEYS)
