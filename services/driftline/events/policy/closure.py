"""The thresholds of the closure rules."""

from functools import cached_property

import msgspec
from pydantic import Field

from driftline.events.policy.section import Section
from driftline.events.units import to_units


class ClosureUnits(msgspec.Struct, frozen=True):
    confidence: int
    rise: int
    harmless_rise: int
    """Noise on top of a rise this small must not pass for `rise`."""
    steps: int
    caution: float


class ClosureSettings(Section):
    min_confidence: float = Field(default=0.65, gt=0, le=1, description="For `sustained` and `calibrated`.")
    min_rise: float = Field(default=0.15, gt=0, le=1, description="For `sustained`.")
    min_steps: int = Field(default=3, ge=1, description="Rising steps, for `sustained`.")
    noise_margin: float = Field(
        default=1, ge=0, le=100, description="Scales the extra rise that `sustained` asks of a noisy run."
    )
    streak_length: int = Field(default=5, ge=1, description="Rises in a row, for `streak`.")

    @cached_property
    def units(self) -> ClosureUnits:
        rise = to_units(self.min_rise)
        return ClosureUnits(
            to_units(self.min_confidence), rise, rise * 2 // 3, self.min_steps, self.noise_margin
        )
