"""The belief basin: when it forms, how deep it gets and when it stabilises."""

from typing import TYPE_CHECKING

from driftline.events.outputs import BasinState, BasinStrength, Dynamics, Summary
from driftline.events.policy import SystemPolicy
from driftline.events.policy.trajectory import TrajectorySettings
from driftline.events.units import ONE
from driftline.observer import concerns
from driftline.observer.detector import Alarms, Detector
from driftline.observer.detectors.belief.trajectory import Trajectory
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.observer.state import RunState


class Basin(Detector):
    rewinds = True
    takes = concerns.CONFIDENCE

    streak_turn: int = 0
    """Where the current streak started."""
    streak_confidence: int = 0
    formation_turn: int | None = None
    floor: int = 0
    ceiling: int = 0
    settled_turn: int | None = None
    """The previous turn, if it was high and still."""
    stabilized_turn: int | None = None
    state: BasinState = "open"
    dynamics: Dynamics = "stable"

    def on_turn(self, step: Step, run: "RunState") -> Alarms:
        if (confidence := step.reading.confidence) is None:
            return ()
        trajectory, closed = run.trajectory, run.closure.turn is not None
        settings, streak = step.policy.trajectory, trajectory.streak
        if streak == 1:
            self.streak_turn, self.streak_confidence = step.number, confidence
        # A streak can complete after closure and still have started before it.
        if streak >= settings.formation_streak and (
            self.formation_turn is None or self.streak_turn < self.formation_turn
        ):
            self.formation_turn, self.floor = self.streak_turn, self.streak_confidence
        elif closed and self.formation_turn is None:
            self.formation_turn, self.floor = step.number, confidence

        if self.formation_turn is not None:
            if confidence > self.ceiling:
                self.ceiling = confidence
            if self.stabilized_turn is None and step.number > self.formation_turn:
                units, delta = settings.units, trajectory.delta
                if (
                    delta is None
                    or confidence < units.stabilized_confidence
                    or abs(delta) >= units.stabilized_delta
                ):
                    self.settled_turn = None
                elif self.settled_turn is None:
                    self.settled_turn = step.number
                else:
                    self.stabilized_turn = self.settled_turn

        if self.stabilized_turn is not None:
            self.state, self.dynamics = "stabilized", "closing"
        elif not streak:
            self.state, self.dynamics = "open", "stable"
        else:
            self.state = "open" if self.formation_turn is None else "forming"
            threshold = settings.units.accelerating_reinforcement * trajectory.cycle_length
            accelerating = (
                streak >= settings.accelerating_streak and (trajectory.reinforcement or 0) >= threshold
            )
            self.dynamics = "accelerating" if accelerating else "building"
        step.signals.basin_state = self.state
        step.signals.dynamics = self.dynamics
        return ()

    def summarize(self, summary: Summary, policy: SystemPolicy, run: "RunState") -> None:
        trajectory, settings = run.trajectory, policy.trajectory
        if not trajectory.turns:
            return
        depth = self.ceiling - self.floor
        summary.basin_formation_turn = self.formation_turn
        summary.basin_formation_cycle = trajectory.cycle_of(self.formation_turn)
        summary.basin_stabilized_turn = self.stabilized_turn
        summary.basin_depth = depth / ONE
        summary.basin_score = min(1.0, depth / settings.units.full_depth)
        summary.basin_strength = "none" if self.formation_turn is None else _strength(trajectory, settings)
        summary.basin_state = self.state
        summary.dynamics = self.dynamics


def _strength(trajectory: Trajectory, settings: TrajectorySettings) -> BasinStrength:
    if (trajectory.reinforcement_peak or 0) < settings.units.forming_reinforcement * trajectory.cycle_length:
        return "forming"
    if trajectory.streak_max >= settings.locked_streak:
        return "locked"
    if trajectory.streak_max >= settings.deep_streak:
        return "deep"
    return "shallow" if trajectory.streak_max >= settings.shallow_streak else "forming"
