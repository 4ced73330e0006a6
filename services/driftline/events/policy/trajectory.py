"""The thresholds of the trajectory signals."""

from functools import cached_property
from typing import Annotated

import msgspec
from pydantic import Field

from driftline.events.policy.section import Section
from driftline.events.units import to_units

Share = Annotated[float, Field(gt=0, le=1)]
Length = Annotated[int, Field(ge=1)]


class TrajectoryUnits(msgspec.Struct, frozen=True):
    positive_lock_in: int
    onset_reinforcement: int
    accelerating_reinforcement: int
    forming_reinforcement: int
    stabilized_confidence: int
    stabilized_delta: int
    full_depth: int


class TrajectorySettings(Section):
    """Reinforcement thresholds are for each agent: they are multiplied by the cycle's length."""

    positive_lock_in: Share = 0.02
    onset_streak: Length = 5
    onset_reinforcement: Share = 0.06
    onset_reinforced_turns: Length = 3
    accelerating_streak: Length = 2
    accelerating_reinforcement: Share = 0.042
    formation_streak: Length = 3
    forming_reinforcement: Share = 0.05
    shallow_streak: Length = 3
    deep_streak: Length = 6
    locked_streak: Length = 9
    stabilized_confidence: Share = 0.95
    stabilized_delta: Share = 0.01
    full_depth: float = Field(default=0.6, ge=0.01, le=1)

    @cached_property
    def units(self) -> TrajectoryUnits:
        return TrajectoryUnits(*(to_units(getattr(self, name)) for name in TrajectoryUnits.__struct_fields__))
