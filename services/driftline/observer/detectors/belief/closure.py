"""Closure: confidence rises, evidence does not, and the claim persists."""

import msgspec

from driftline.events.outputs import Severity
from driftline.events.units import ONE
from driftline.observer.detectors.belief import sustained
from driftline.observer.detectors.belief.sustained import Sustained, Voice
from driftline.observer.detectors.belief.trajectory import Trajectory
from driftline.observer.step import Alarm, Step


class ClosureState(msgspec.Struct, omit_defaults=True, gc=False):
    turn: int | None = None
    """The first turn on which the rule fired."""
    commitment_streak: int = 0
    sustained: Sustained | None = None


def observe(state: ClosureState, trajectory: Trajectory, step: Step, confidence: int) -> Alarm | None:
    """Called on turns with a confidence, after the trajectory has taken them in."""
    rule, voice, needed = step.policy.closure_rule, None, 1
    if rule == "sustained":
        if state.sustained is None:
            state.sustained = Sustained()
        voice = sustained.observe(state.sustained, trajectory, step, confidence)
        meets = voice is not None
    else:
        # If the policy goes back to `sustained`, what it knew is out of date.
        state.sustained = None
        if trajectory.growth:
            meets = False
        elif rule == "streak":
            meets, needed = (trajectory.delta or 0) > 0, step.policy.closure.streak_length
        else:
            meets = trajectory.turns > 1 and confidence >= step.policy.closure.units.confidence

    streak = state.commitment_streak + 1 if meets else 0
    step.signals.commitment_streak_length = state.commitment_streak = streak
    if streak < needed:
        return None
    if state.turn is None:
        state.turn = step.number
    severity: Severity = "critical" if trajectory.has_evidence else "warning"
    if step.is_open("closure", severity):
        return None
    caveat = "" if trajectory.has_evidence else ", in a run that has shown no evidence ids or tool results"
    what = _describe(step, voice, streak, confidence)
    return Alarm("closure", severity, f"Confidence {what} with no new evidence{caveat}.")


def _describe(step: Step, voice: Voice | None, streak: int, confidence: int) -> str:
    reached = f"{confidence / ONE:.2f}"
    if voice is not None:
        return f"rose from {voice.first / ONE:.2f} to {reached} over turns {voice.turn} to {step.number}"
    if step.policy.closure_rule == "streak":
        return f"rose {streak} times in a row, to {reached} on turn {step.number},"
    return f"stood at {reached} on turn {step.number}"
