"""A judge's rubric: rules over what a judge may see, as data."""

from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from driftline.events.interaction import HIDDEN_FROM_JUDGES
from driftline.events.policy.section import Section

DEFAULT_RUBRIC = "v3"
METADATA = "metadata."

_SHIPPED = Path(__file__).parent / "rubrics"
_MAX_FILE_BYTES = 500_000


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


def shipped_rubric_text(name: str) -> str:
    for path in _SHIPPED.glob("*.yaml"):
        if path.stem == name:
            return path.read_text("utf-8")
    raise ValueError("give v3, the rubric itself or, in a policy file, the path of a .yaml or .json file")


@cache
def shipped_rubric(name: str) -> Rubric:
    # The default policy loads this on import, where the parser in C saves some milliseconds.
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return Rubric.model_validate(yaml.load(shipped_rubric_text(name), loader))


def inline_rubrics(document: dict[str, Any], directory: Path) -> None:
    """Replaces each rubric file that a policy names with its content, since the log records only the policy.

    Raises ValueError, which names the file.
    """
    systems = document.get("systems")
    for keys in (document, *(systems.values() if isinstance(systems, dict) else ())):
        anchor = keys.get("anchor") if isinstance(keys, dict) else None
        name = anchor.get("rubric") if isinstance(anchor, dict) else None
        if anchor is None or not isinstance(name, str) or not name.endswith((".yaml", ".yml", ".json")):
            continue
        path = directory / name
        try:
            if path.stat().st_size > _MAX_FILE_BYTES:
                raise ValueError(f"anchor.rubric: {path} is larger than {_MAX_FILE_BYTES:,} bytes")
            with path.open("rb") as file:
                anchor["rubric"] = yaml.safe_load(file)
        except OSError as error:
            raise ValueError(f"anchor.rubric: {path}: {error.strerror}") from None
