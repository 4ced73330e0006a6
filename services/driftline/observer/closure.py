"""Closure: confidence rises, evidence does not, and the claim persists."""

import msgspec

from driftline.events.units import ONE
from driftline.observer.step import Alarm, Step
from driftline.observer.trajectory import Trajectory


class ClosureState(msgspec.Struct, omit_defaults=True, gc=False):
    turn: int | None = None
    """The first turn on which the rule fired."""
    commitment_streak: int = 0


def observe(state: ClosureState, trajectory: Trajectory, step: Step, confidence: int) -> Alarm | None:
    """Called on turns with a confidence, after the trajectory has taken them in."""
    unsupported = trajectory.delta is not None and not trajectory.growth
    if step.policy.closure_rule == "streak":
        meets, needed = unsupported and (trajectory.delta or 0) > 0, 5
    else:
        meets, needed = unsupported and confidence >= ONE * 65 // 100, 1
    step.signals.commitment_streak_length = state.commitment_streak = (
        state.commitment_streak + 1 if meets else 0
    )
    if state.commitment_streak < needed:
        return None
    if state.turn is None:
        state.turn = step.number
    message = f"Confidence reached {confidence / ONE:.2f} on turn {step.number} with no new evidence."
    return Alarm("closure", "critical" if trajectory.has_evidence else "warning", message)
