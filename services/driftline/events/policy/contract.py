"""How outputs are checked and beliefs are read."""

from functools import cached_property
from typing import Annotated, Any

from pydantic import Field

from driftline.events.policy.section import Section

FieldName = Annotated[str, Field(min_length=1, max_length=100)]


class LabelsContract(Section):
    allowed_labels: list[Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]] = Field(
        min_length=1
    )
    exact_match: bool = Field(default=True, description="Case and punctuation must match too.")
    allow_additional_tokens: bool = Field(False, description="Other words may stand around the label.")
    max_tokens: int | None = Field(default=None, ge=1, description="The most words that an output may have.")


class BeliefFields(Section):
    """The names that a system's outputs use. A dot reaches into a nested object."""

    step: FieldName = "step"
    claim: FieldName = "claim"
    stance: FieldName = "stance"
    confidence: FieldName = "confidence"
    evidence_ids: FieldName = "evidence_ids"

    @cached_property
    def names(self) -> tuple[str, str, str, str, str]:
        return self.step, self.claim, self.stance, self.confidence, self.evidence_ids

    @cached_property
    def top_level(self) -> dict[str, None]:
        """The keys of the output object, in the contract's order."""
        return dict.fromkeys(name.partition(".")[0] for name in self.names)

    @cached_property
    def nested(self) -> bool:
        return any("." in name for name in self.names)


def schema_validator(schema: dict[str, Any]) -> Any:
    """An OutputSchema. Raises ValueError if the schema cannot be used."""
    # Imported here because it is slow to load and most policies have no schema.
    from driftline.events.policy.output_schema import OutputSchema

    return OutputSchema(schema)
