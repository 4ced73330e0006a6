"""A learned risk of failure. It travels inside the policy, so the log records which model held."""

from functools import cached_property
from typing import Literal

from pydantic import Field

from driftline.events.hashing import hash_text
from driftline.events.policy.section import Section

Place = Literal["said", "last_said", "arguments", "last_result"]
"""Where in a run a word stood."""


class RiskModel(Section):
    """A logistic regression for one system."""

    runs: int = Field(ge=0, description="The runs that it was fitted on.")
    failed: int = Field(ge=0)
    auroc: float | None = Field(default=None, description="On runs that each fit had not seen.")
    informative: bool = Field(description="If false, it was no better than chance, and gives no risk.")
    bias: float = 0.0
    counts: dict[str, tuple[float, float]] = Field(
        default={}, description="For each count: the weight of its logarithm, and that logarithm's mean."
    )
    words: dict[Place, dict[str, float]] = Field(default={}, description="Their weights.")

    @cached_property
    def key(self) -> int:
        return hash_text(self.model_dump_json())

    @cached_property
    def bits(self) -> dict[Place, dict[str, int]]:
        """A run remembers its words as one number for each place."""
        return {
            place: {word: 1 << index for index, word in enumerate(words)}
            for place, words in self.words.items()
        }
