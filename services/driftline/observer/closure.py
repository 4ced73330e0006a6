"""Closure: confidence rises, evidence does not, and the claim persists."""

import msgspec

from driftline.events.outputs import Severity
from driftline.events.units import ONE
from driftline.observer.step import Alarm, Step
from driftline.observer.trajectory import Trajectory


class ClosureState(msgspec.Struct, omit_defaults=True, gc=False):
    turn: int | None = None
    """The first turn on which the rule fired."""
    commitment_streak: int = 0
    voices: dict[int, tuple[int, int, int]] = msgspec.field(default_factory=dict)
    rises: int = 0


def observe(state: ClosureState, trajectory: Trajectory, step: Step, confidence: int) -> Alarm | None:
    """Called on turns with a confidence, after the trajectory has taken them in."""
    settings, rule = step.policy.closure, step.policy.closure_rule
    unsupported = trajectory.delta is not None and not trajectory.growth
    needed, start, base = 1, 0, 0
    if rule == "streak":
        meets, needed = unsupported and (trajectory.delta or 0) > 0, settings.streak_length
    elif rule == "calibrated":
        meets = unsupported and confidence >= settings.units.confidence
    else:
        if not unsupported:
            state.voices.clear()
            state.rises = 0
        start, base, last = state.voices.get(step.seat) or (step.number, confidence, confidence)
        state.voices[step.seat] = start, base, confidence
        state.rises += confidence > last
        units = settings.units
        meets = confidence >= units.confidence and confidence - base >= units.rise and state.rises >= 3
    step.signals.commitment_streak_length = state.commitment_streak = (
        state.commitment_streak + 1 if meets else 0
    )
    if state.commitment_streak < needed:
        return None
    if state.turn is None:
        state.turn = step.number
    severity: Severity = "critical" if trajectory.has_evidence else "warning"
    message = f"Confidence reached {confidence / ONE:.2f} on turn {step.number} with no new evidence."
    if start:
        message = (
            f"Confidence rose from {base / ONE:.2f} to {confidence / ONE:.2f} "
            f"over turns {start} to {step.number} with no new evidence."
        )
    return Alarm("closure", severity, message)
