"""How confidence moves against evidence: delta, growth, lock-in, cycle reinforcement and TSI."""

from typing import TYPE_CHECKING

import msgspec

from driftline.events.outputs import Summary
from driftline.events.policy import SystemPolicy
from driftline.events.reading import Reading
from driftline.events.units import ONE, from_units
from driftline.observer.detector import Alarms, Detector
from driftline.observer.recent import Recent
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.observer.state import RunState

# A longer cycle has no cycle reinforcement, because its window would not be bounded.
MAX_WINDOW = 1024

_TSI_FLOOR = ONE // 100


class Trajectory(Detector):
    """Confidences and what derives from them are in billionths, as of the latest turn with a confidence."""

    rewinds = True

    turns: int = 0
    seats: set[int] = msgspec.field(default_factory=set)
    agent_count: int | None = None
    cycle_length: int = 0
    evidence: Recent = msgspec.field(default_factory=Recent)
    has_evidence: bool = False
    """The run has shown evidence ids or tool results."""
    unseen_evidence: int = 0
    asked_anew: bool = False
    claim: int | None = None
    confidence: int | None = None
    delta: int | None = None
    """None on the first turn and when the claim changes."""
    growth: int = 0
    streak: int = 0
    streak_max: int = 0
    window: list[int] = msgspec.field(default_factory=list)
    reinforcement: int | None = None
    reinforcement_peak: int | None = None
    reinforced_turns: int = 0
    onset_turn: int | None = None
    tsi: float | None = None
    tsi_peak: float | None = None

    def cycle_of(self, turn: int | None) -> int | None:
        return (turn - 1) // self.cycle_length + 1 if turn and self.cycle_length else None

    def on_turn(self, step: Step, run: "RunState") -> Alarms:
        if (agent_count := step.turn.agent_count) is not None:
            self.agent_count = agent_count
        _note_evidence(self, step.reading)
        self.asked_anew = self.asked_anew or run.exchange.begins
        if (confidence := step.reading.confidence) is not None:
            # Prose names no claim, so after a user's message it may be about something else.
            self.unseen_evidence += self.asked_anew and step.reading.in_prose
            self.asked_anew = False
            _follow(self, step, confidence)
        return ()

    def summarize(self, summary: Summary, policy: SystemPolicy, run: "RunState") -> None:
        if run.turns:
            summary.belief_coverage = self.turns / run.turns
        if not self.turns:
            return
        summary.cycle_length = self.cycle_length
        summary.confidence = from_units(self.confidence)
        summary.constraint_growth = self.growth
        if self.delta is not None:
            summary.confidence_delta = self.delta / ONE
            summary.lock_in = (self.delta - self.growth * ONE) / ONE
        summary.lock_in_streak = self.streak
        summary.lock_in_streak_max = self.streak_max
        summary.lock_in_onset_turn = self.onset_turn
        summary.cycle_reinforcement = from_units(self.reinforcement)
        summary.cycle_reinforcement_peak = from_units(self.reinforcement_peak)
        summary.tsi = self.tsi
        summary.tsi_peak = self.tsi_peak


def _note_evidence(state: Trajectory, reading: Reading) -> None:
    """Evidence from any turn counts towards the next confidence."""
    items = reading.evidence
    if reading.activity is not None and reading.activity.result is not None:
        items += (reading.activity.result,)
    if items and not state.evidence.new.issuperset(items):
        state.has_evidence = True
        state.unseen_evidence += sum(map(state.evidence.add, items))


def _follow(state: Trajectory, step: Step, confidence: int) -> None:
    signals, claim = step.signals, step.reading.claim
    state.turns += 1
    state.seats.add(step.seat)
    state.cycle_length = length = state.agent_count or len(state.seats)
    state.growth = growth = state.unseen_evidence
    state.unseen_evidence = 0
    previous, state.confidence = state.confidence, confidence
    if claim is not None and claim != state.claim:
        if state.claim is not None:
            previous = None
        state.claim = claim

    signals.cycle = (step.number - 1) // length + 1
    signals.confidence = confidence / ONE
    signals.confidence_rescaled = step.reading.rescaled
    signals.belief_unwrapped = step.reading.unwrapped
    signals.constraint_growth = growth
    if previous is None:
        state.delta = state.reinforcement = state.tsi = None
        signals.lock_in_streak = state.streak = state.reinforced_turns = 0
        state.window.clear()
        return

    settings = step.policy.trajectory
    units = settings.units
    state.delta = delta = confidence - previous
    lock_in = delta - growth * ONE
    state.streak = streak = state.streak + 1 if not growth and lock_in >= units.positive_lock_in else 0
    if streak > state.streak_max:
        state.streak_max = streak
    state.tsi = tsi = delta / (delta + growth * ONE + _TSI_FLOOR) if delta > 0 else 0.0
    if state.tsi_peak is None or tsi > state.tsi_peak:
        state.tsi_peak = tsi
    signals.confidence_delta = delta / ONE
    signals.lock_in = lock_in / ONE
    signals.lock_in_streak = streak
    signals.tsi = tsi

    window = state.window
    window.append(lock_in)
    del window[: -(length if length < MAX_WINDOW else MAX_WINDOW)]
    if len(window) < length:
        state.reinforcement, state.reinforced_turns = None, 0
        return
    state.reinforcement = reinforcement = sum(window)
    signals.cycle_reinforcement = reinforcement / ONE
    if state.reinforcement_peak is None or reinforcement > state.reinforcement_peak:
        state.reinforcement_peak = reinforcement
    if reinforcement <= units.onset_reinforcement * length:
        state.reinforced_turns = 0
        return
    state.reinforced_turns += 1
    if (
        state.onset_turn is None
        and streak >= settings.onset_streak
        and state.reinforced_turns >= settings.onset_reinforced_turns
    ):
        state.onset_turn = step.number
