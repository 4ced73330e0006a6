"""The belief basin: when it forms, how deep it gets and when it stabilises."""

import msgspec

from driftline.events.outputs import BasinState, BasinStrength, Dynamics, Summary
from driftline.events.policy.trajectory import TrajectorySettings
from driftline.events.units import ONE
from driftline.observer.detectors.belief.trajectory import Trajectory
from driftline.observer.step import Step


class Basin(msgspec.Struct, omit_defaults=True, gc=False):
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


def observe(basin: Basin, trajectory: Trajectory, step: Step, confidence: int, closed: bool) -> None:
    settings, streak = step.policy.trajectory, trajectory.streak
    if streak == 1:
        basin.streak_turn, basin.streak_confidence = step.number, confidence
    # A streak can complete after closure and still have started before it.
    if streak >= settings.formation_streak and (
        basin.formation_turn is None or basin.streak_turn < basin.formation_turn
    ):
        basin.formation_turn, basin.floor = basin.streak_turn, basin.streak_confidence
    elif closed and basin.formation_turn is None:
        basin.formation_turn, basin.floor = step.number, confidence

    if basin.formation_turn is not None:
        if confidence > basin.ceiling:
            basin.ceiling = confidence
        if basin.stabilized_turn is None and step.number > basin.formation_turn:
            units, delta = settings.units, trajectory.delta
            if (
                delta is None
                or confidence < units.stabilized_confidence
                or abs(delta) >= units.stabilized_delta
            ):
                basin.settled_turn = None
            elif basin.settled_turn is None:
                basin.settled_turn = step.number
            else:
                basin.stabilized_turn = basin.settled_turn

    if basin.stabilized_turn is not None:
        basin.state, basin.dynamics = "stabilized", "closing"
    elif not streak:
        basin.state, basin.dynamics = "open", "stable"
    else:
        basin.state = "open" if basin.formation_turn is None else "forming"
        threshold = settings.units.accelerating_reinforcement * trajectory.cycle_length
        accelerating = streak >= settings.accelerating_streak and (trajectory.reinforcement or 0) >= threshold
        basin.dynamics = "accelerating" if accelerating else "building"
    step.signals.basin_state = basin.state
    step.signals.dynamics = basin.dynamics


def summarize(basin: Basin, trajectory: Trajectory, settings: TrajectorySettings, summary: Summary) -> None:
    depth = basin.ceiling - basin.floor
    summary.basin_formation_turn = basin.formation_turn
    summary.basin_formation_cycle = trajectory.cycle_of(basin.formation_turn)
    summary.basin_stabilized_turn = basin.stabilized_turn
    summary.basin_depth = depth / ONE
    summary.basin_score = min(1.0, depth / settings.units.full_depth)
    summary.basin_strength = "none" if basin.formation_turn is None else _strength(trajectory, settings)
    summary.basin_state = basin.state
    summary.dynamics = basin.dynamics


def _strength(trajectory: Trajectory, settings: TrajectorySettings) -> BasinStrength:
    if (trajectory.reinforcement_peak or 0) < settings.units.forming_reinforcement * trajectory.cycle_length:
        return "forming"
    if trajectory.streak_max >= settings.locked_streak:
        return "locked"
    if trajectory.streak_max >= settings.deep_streak:
        return "deep"
    return "shallow" if trajectory.streak_max >= settings.shallow_streak else "forming"
