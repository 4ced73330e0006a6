"""The one fold. Every runtime starts, folds and ends a run here."""

from collections.abc import Callable
from functools import cache
from hashlib import sha256
from typing import Any, Literal, Self

import orjson

from driftline.events.controls import FOR_EVER, Control, Expire, Release, Rest
from driftline.events.outputs import Signals
from driftline.events.parsing import DELIVERY_ID, Arrival, InvalidTurnError
from driftline.events.policy import Policy, SystemPolicy
from driftline.events.turn import DEFAULT_SYSTEM, Ending, Turn
from driftline.observer import revision, tally
from driftline.observer.concerns import concerns_of
from driftline.observer.detector import Alarms, Detector
from driftline.observer.findings import Outputs, raise_alarm
from driftline.observer.late_names import rename
from driftline.observer.order import ordering
from driftline.observer.reading.read import read_turn
from driftline.observer.state import DETECTORS, RunState
from driftline.observer.step import Step

# Raise this whenever the same log and policy would give another output. The log records it.
FOLD_VERSION = 2


def start_run(turn: Turn) -> RunState | None:
    """None if the event only speaks of turns sent before it."""
    if turn.end_of_run and not (turn.lost_turns or turn.ending):
        return None
    return RunState(turn.run_id, turn.system)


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
        """Raises InvalidTurnError if the turn is of another system than its run."""
        turn = arrival.turn
        other_system = turn.system != state.system
        if other_system and (refusal := refuse_other_system(state, turn)):
            raise refusal
        if state.run_id in self._placed:
            self.finish()
        if turn.tags:
            tally.add_tags(state, turn.tags)
        if turn.is_notice:
            self._notice(state, arrival, source)
            return
        if turn.span is not None:
            state.backfill = turn.backfill is True
        if other_system and turn.reading is None:
            arrival.reading = None  # It was read ahead under another system's policy.
        rules = self._policy.for_system(state.system)
        placed = ordering.admit(state.order, arrival, rules)
        if len(placed) == 1 and state.order.span_window is None and type(only := placed[0]) is tuple:
            self._take(state, only[0], only[1], rules, source)
        else:
            self._place(state, placed, rules, source)

    def control(self, state: RunState, control: Control, source: Any = None) -> bool:
        """Whether the run's state lives on."""
        self.finish()
        rules = self._policy.for_system(state.system)
        match control:
            case Release():
                placed = ordering.release(state.order, control.arrivals, control.windows, rules)
                self._place(state, placed, rules, source)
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
            everything = Release(run_id=state.run_id, arrivals=state.order.arrivals, windows=FOR_EVER)
            self.control(state, everything, source)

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
        of_any, of_all = 0, -1
        for _, step, _ in placed:
            of_any, of_all = of_any | step.concerns, of_all & step.concerns
        for name, on_turn, takes in _detectors_taking(of_any):
            taken = placed if takes & of_all else [each for each in placed if takes & each[1].concerns]
            for state, step, source in taken:
                try:
                    if alarms := on_turn(getattr(state, name), step, state):
                        self._raise(state, getattr(state, name), alarms, step)
                except Exception as error:
                    self._blame(step, source, error)
        for state, step, source in placed:
            if state.hang.reported:
                state.hang.withdraw_answered(state)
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

    def _notice(self, state: RunState, arrival: Arrival, source: Any) -> None:
        turn = arrival.turn
        is_new = ordering.admit_notice(state.order, arrival)
        if is_new and turn.lost_turns:
            state.blindness.add("rejected" if turn.rejected else "lost", turn.lost_turns)
        if turn.end_of_run or turn.ending:
            self.stop_waiting(state, source)
            if turn.ending is not None:
                state.ending = (turn.ending.how, turn.ending.error)
            self._close(state, "ended")
        elif is_new and turn.call_started and turn.tool is not None:
            state.phase, state.backfill = "live", turn.backfill is True
            state.hang.begin(turn.agent, turn.tool, state)
        elif not state.turns:
            state.backfill = turn.backfill is True

    def _place(self, state: RunState, placed: ordering.Placed, rules: SystemPolicy, source: Any) -> None:
        if (window := state.order.span_window) is not None:
            tally.add_usage(state, window.amended)
        for each in placed:
            if state.run_id in self._placed:
                self.finish()
            if isinstance(each, tuple):
                self._take(state, each[0], each[1], rules, source)
            elif isinstance(each, Ending):
                state.ending = (each.how, each.error)
                self._close(state, "ended")
            else:
                rename(state, each)
        if window is None:
            return
        if state.hang.reported:
            state.hang.withdraw_answered(state)
        if window.ended and (placed or state.phase != "ended"):
            state.phase = "ended"
            if state.run_id not in self._placed:
                self._close(state, "ended")

    def _take(self, state: RunState, number: int, arrival: Arrival, rules: SystemPolicy, source: Any) -> None:
        order, seated = state.order, len(state.seats)
        late = number < state.latest_turn
        if number > 1 and arrival.turn.turn == 1 and _starts_again(state, arrival.turn):
            revision.start_afresh(state)
        step = _step(state, number, arrival, rules, self._policy.digest, late)
        self.outputs.steps.append(step)
        if late and order.revision is not None and number > order.revision.after:
            revision.revise(state, step, order.revision, self.outputs)
            if state.phase == "ended":
                self._close(state, "ended")
            step.signals.gate = state.gate
            return
        if order.missing and not late:
            revision.note_turn(state, step, seated)
        step.concerns = concerns_of(step, state)
        self._placed[state.run_id] = (state, step, source)

    def _raise(self, state: RunState, detector: Detector, alarms: Alarms, step: Step) -> None:
        for alarm in alarms:
            # A late turn is not the run's latest.
            alarm.turn, alarm.agent = alarm.turn or step.number, alarm.agent or step.turn.agent
            raise_alarm(state, detector, alarm, step.policy, self.outputs)

    def _close(self, state: RunState, phase: Literal["ended", "idle"]) -> None:
        """Every way for a run to end comes here, or its verdict would depend on its pace."""
        state.phase = phase
        window = state.order.span_window
        if window is not None and window.overtaken and state.ending is None:
            return
        tally.withdraw_closing_signs(state)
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
    """The run counts the refusal. A trace may cross services, and its run keeps the first one's name."""
    if turn.system in (state.system, DEFAULT_SYSTEM) or turn.span is not None or turn.rejected:
        return None
    state.blindness.add("rejected")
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


@cache
def _detectors_taking(concerns: int) -> list[tuple[str, Callable[[Any, Step, RunState], Alarms], int]]:
    return [(name, each.on_turn, each.takes) for name, each in DETECTORS.items() if each.takes & concerns]


def _starts_again(state: RunState, turn: Turn) -> bool:
    """Of a further turn 1, which may also be the first of an agent that counts for itself."""
    return state.phase != "live" or (turn.agent in state.seats and state.order.last_number > 1)


def _step(
    state: RunState, number: int, arrival: Arrival, rules: SystemPolicy, digest: str, late: bool
) -> Step:
    turn = arrival.turn
    agent = turn.agent
    reading = arrival.reading or read_turn(turn, rules)
    body = arrival.body if turn.event_id is None else chained_body(arrival)
    state.chain = chain = next_link(state.chain, body)
    signals = Signals(state.run_id, state.system, number, agent, digest, chain, reading.readable)
    if not late:
        state.latest_turn, state.latest_agent = number, agent
        tally.note_phase(state, turn)
    tally.add_turn(state, turn, reading)
    if (seat := state.seats.get(agent)) is None:
        seat = tally.seat_of(state, agent)
    return Step(number, seat, turn, reading, rules, signals, body)
