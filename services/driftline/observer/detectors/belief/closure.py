"""Closure: confidence rises, evidence does not, and the claim persists."""

from functools import partial
from typing import TYPE_CHECKING

from driftline.events.outputs import Summary
from driftline.events.policy import SystemPolicy
from driftline.events.units import ONE
from driftline.observer import concerns
from driftline.observer.detector import Alarm, Alarms, Detector
from driftline.observer.detectors.belief import sustained
from driftline.observer.detectors.belief.sustained import Sustained, Voice
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.observer.state import RunState


class ClosureState(Detector):
    kind, title, severity = "closure", "Closure", "critical"
    help = "The agents kept one claim and grew more confident in it while no new evidence arrived."
    apart, rewinds = 0, True
    takes = concerns.CONFIDENCE

    turn: int | None = None
    """The first turn on which the rule fired."""
    commitment_streak: int = 0
    sustained: Sustained | None = None

    def on_turn(self, step: Step, run: "RunState") -> Alarms:
        if (confidence := step.reading.confidence) is None:
            return ()
        trajectory = run.trajectory
        rule, voice, needed = step.policy.closure_rule, None, 1
        if rule == "sustained":
            if self.sustained is None:
                self.sustained = Sustained()
            voice = sustained.observe(self.sustained, trajectory, step, confidence)
            meets = voice is not None
        else:
            # If the policy goes back to `sustained`, what it knew is out of date.
            self.sustained = None
            if trajectory.growth:
                meets = False
            elif rule == "streak":
                meets, needed = (trajectory.delta or 0) > 0, step.policy.closure.streak_length
            else:
                meets = trajectory.turns > 1 and confidence >= step.policy.closure.units.confidence

        streak = self.commitment_streak + 1 if meets else 0
        step.signals.commitment_streak_length = self.commitment_streak = streak
        if streak < needed:
            return ()
        if self.turn is None:
            self.turn = step.number
        sentence = partial(_describe, step, voice, streak, confidence, trajectory.has_evidence)
        # Only `sustained` knows where a rise began, so under the other rules a run has one closure.
        first_turn = self.turn if voice is None else voice.turn
        return [
            Alarm(sentence, first_turn=first_turn, severity=None if trajectory.has_evidence else "warning")
        ]

    def summarize(self, summary: Summary, policy: SystemPolicy, run: "RunState") -> None:
        if run.trajectory.turns:
            summary.closure_turn = summary.ftf_structural = self.turn
            summary.closure_cycle = run.trajectory.cycle_of(self.turn)
            summary.commitment_streak_length = self.commitment_streak


def _describe(step: Step, voice: Voice | None, streak: int, confidence: int, has_evidence: bool) -> str:
    reached = f"{confidence / ONE:.2f}"
    if voice is not None:
        what = f"rose from {voice.first / ONE:.2f} to {reached} over turns {voice.turn} to {step.number}"
    elif step.policy.closure_rule == "streak":
        what = f"rose {streak} times in a row, to {reached} on turn {step.number},"
    else:
        what = f"stood at {reached} on turn {step.number}"
    caveat = "" if has_evidence else ", in a run that has shown no evidence ids or tool results"
    return f"Confidence {what} with no new evidence, the last stated by {step.turn.agent}{caveat}."
