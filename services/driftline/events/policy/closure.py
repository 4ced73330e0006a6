"""The thresholds of the closure rules."""

from functools import cached_property

import msgspec
from pydantic import Field

from driftline.events.policy.section import Section
from driftline.events.units import to_units


class ClosureUnits(msgspec.Struct, frozen=True):
    confidence: int
    rise: int
    steps: int


class ClosureSettings(Section):
    min_confidence: float = Field(default=0.65, gt=0, le=1, description="For `sustained` and `calibrated`.")
    min_rise: float = Field(default=0.15, gt=0, le=1, description="For `sustained`.")
    min_steps: int = Field(default=3, ge=1, description="Rising steps, for `sustained`.")
    streak_length: int = Field(default=5, ge=1, description="Rises in a row, for `streak`.")

    @cached_property
    def units(self) -> ClosureUnits:
        return ClosureUnits(to_units(self.min_confidence), to_units(self.min_rise), self.min_steps)
