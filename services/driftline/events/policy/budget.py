"""The limits on what one run may spend."""

from functools import cached_property

from pydantic import Field

from driftline.events.policy.section import Section
from driftline.events.prices import Rates


class ModelPrice(Section):
    """In dollars for a million tokens. Cached input costs as other input unless it is given."""

    input: float = Field(ge=0, le=1e6)
    output: float = Field(ge=0, le=1e6)
    cache_read: float | None = Field(default=None, ge=0, le=1e6)
    cache_write: float | None = Field(default=None, ge=0, le=1e6)

    @cached_property
    def rates(self) -> Rates:
        read, write = (self.input if each is None else each for each in (self.cache_read, self.cache_write))
        return Rates(self.input, self.output, read, write, write)


class BudgetSettings(Section):
    max_tokens: int | None = Field(default=None, ge=1, description="Cached input counts.")
    max_cost_usd: float | None = Field(default=None, gt=0)
    max_duration_s: float | None = Field(default=None, gt=0)
    max_turns: int | None = Field(default=None, ge=1)
    prices: dict[str, ModelPrice] = Field(default={}, description="By model, in place of the price table.")

    @cached_property
    def active(self) -> bool:
        return any((self.max_tokens, self.max_cost_usd, self.max_duration_s, self.max_turns))
