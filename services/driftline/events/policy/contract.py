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
    """Raises ValueError if the schema is invalid or refers outside itself, which would need the network."""
    # Imported here because it is slow to load and most policies have no schema.
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    validator = validator_for(schema, default=Draft202012Validator)
    try:
        validator.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"not a valid JSON Schema at {error.json_path}: {error.message}") from None
    resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(schema))
    for reference in _references(schema):
        try:
            resolver.lookup(reference)
        except Unresolvable:
            raise ValueError(f"$ref {reference} is not within the schema") from None
    return validator(schema, registry=Registry())


def _references(node: Any) -> list[str]:
    if isinstance(node, list):
        return [reference for item in node for reference in _references(item)]
    if not isinstance(node, dict):
        return []
    own = [node["$ref"]] if isinstance(node.get("$ref"), str) else []
    return own + _references(list(node.values()))
