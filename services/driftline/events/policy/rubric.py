"""A judge's rubric: rules over what a judge may see, as data."""

from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from driftline.events.interaction import HIDDEN_FROM_JUDGES
from driftline.events.policy.data_file import read_mapping
from driftline.events.policy.section import Section

DEFAULT_RUBRIC = "v3"
METADATA = "metadata."

_SHIPPED = Path(__file__).parent / "rubrics"
_WORD_LISTS = ("one_of", "contains", "starts_with")


def _visible(field: str) -> str:
    if field.removeprefix(METADATA) in HIDDEN_FROM_JUDGES:
        raise ValueError(f"{field} is hidden from judges")
    if field not in ("type", "initiator", "counterparty") and not field.startswith(METADATA):
        raise ValueError("a rule reads type, initiator, counterparty or metadata.KEY")
    return field


_Field = Annotated[str, AfterValidator(_visible)]
_Score = Annotated[float, Field(ge=0, le=1)]
_Words = Annotated[
    tuple[Annotated[str, Field(min_length=1), AfterValidator(str.lower)], ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(min_length=1),
]


class Check(Section):
    """Tests of one field, which must all hold. Text ignores case; true and false count as 1 and 0."""

    one_of: _Words | None = None
    contains: _Words | None = None
    starts_with: _Words | None = None
    at_least: float | None = None
    below: float | None = None

    @model_validator(mode="after")
    def _can_match(self) -> Self:
        tests_text = bool(self.one_of or self.contains or self.starts_with)
        if tests_text == (self.at_least is not None or self.below is not None):
            raise ValueError("test either text (one_of, contains, starts_with) or a number (at_least, below)")
        return self


class Adjustment(Section):
    """Moves a score by `by` for each whole unit of a number in the metadata."""

    per: _Field
    by: float = Field(ge=-1, le=1)
    floor: _Score = 0


class Rule(Section):
    when: dict[_Field, Check] = Field(min_length=1)
    unless: dict[_Field, Check] | None = Field(default=None, min_length=1)
    score: _Score
    adjust: Adjustment | None = None


class Rubric(Section):
    version: Literal[1] = Field(default=1, description="Of this format.")
    name: str = Field(min_length=1, max_length=100, coerce_numbers_to_str=True)
    floor: _Score = 0
    ceiling: _Score = 1
    rules: tuple[Rule, ...] = Field(min_length=1, max_length=200)
    priors: tuple[Rule, ...] = Field(default=(), max_length=200)
    default: _Score = 0.5

    @model_validator(mode="after")
    def _limits_are_in_order(self) -> Self:
        if self.floor > self.ceiling:
            raise ValueError("floor is above ceiling")
        return self


def shipped_rubric_path(name: str) -> Path:
    for path in _SHIPPED.glob("*.yaml"):
        if path.stem == name:
            return path
    raise ValueError("give v3, the rubric itself or, in a policy file, the path of a .yaml or .json file")


@cache
def shipped_rubric(name: str) -> Rubric:
    return Rubric.model_validate(read_mapping(shipped_rubric_path(name), _WORD_LISTS))


def inline_rubrics(document: dict[str, Any], directory: Path) -> None:
    """Replaces each rubric file that a policy names with its content, since the log records only the policy.

    Raises ValueError, which names the file.
    """
    systems = document.get("systems")
    sections = (
        {f"systems.{name}.": keys for name, keys in systems.items()} if isinstance(systems, dict) else {}
    )
    for prefix, keys in {"": document, **sections}.items():
        match keys:
            case {"anchor": {"rubric": str(name)}} if name.endswith((".yaml", ".yml", ".json")):
                try:
                    keys["anchor"]["rubric"] = read_mapping(directory / name, _WORD_LISTS)
                except ValueError as error:
                    raise ValueError(f"{prefix}anchor.rubric: {error}") from None
