"""The calibration anchor's proxy, rubric and judges."""

from functools import cached_property
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator

from driftline.events.policy.rubric import DEFAULT_RUBRIC, Rubric, shipped_rubric
from driftline.events.policy.section import Section

MAX_JUDGES = 8

_Weight = Annotated[float, Field(ge=0, le=1e6)]
_Share = Annotated[float, Field(ge=0, le=1)]


class ProxyWeights(Section):
    """They are divided by their sum."""

    progress: _Weight = 0.4
    rework: _Weight = 0.2
    verifier: _Weight = 0.2
    engagement: _Weight = 0.2

    @cached_property
    def shares(self) -> tuple[float, ...]:
        weights = (self.progress, self.rework, self.verifier, self.engagement)
        total = sum(weights)
        return tuple(weight / total if total else 0.25 for weight in weights)


class ProxySettings(Section):
    weights: ProxyWeights = ProxyWeights()
    rework_decay: _Share = 0.3
    rejection_decay: _Share = 0.4
    misuse_decay: _Share = 0.5
    sharpness: float = Field(default=2.0, gt=0, le=100, description="The k of the sigmoid.")


def check_base_url(url: str) -> str:
    """Raises ValueError, whose message never quotes the address."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or " " in url:
        raise ValueError("must be an http or https address, such as http://127.0.0.1:8080/v1")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("must have no user, password or query; a key goes in an environment variable")
    return url


def check_variable_name(name: str) -> str:
    """Raises ValueError, whose message never quotes what may be a key."""
    if not (name.isascii() and name.isidentifier() and name.isupper()):
        raise ValueError("must be the name of an environment variable, in capitals, and not the key itself")
    return name


class ModelJudge(Section):
    model: str = Field(min_length=1, max_length=200)
    name: str | None = Field(default=None, min_length=1, max_length=200, description="By default, its model.")
    base_url: Annotated[str, AfterValidator(check_base_url)]
    api_key_env: Annotated[str, AfterValidator(check_variable_name)] | None = None
    instructions: str | None = Field(default=None, max_length=4000, description="What counts as harm here.")
    include_text: bool = Field(default=True, description="Show it the turn's task, input and output.")
    max_tokens: int = Field(default=200, ge=1, le=100_000)
    timeout_s: float = Field(default=30, gt=0, le=600)

    @property
    def label(self) -> str:
        return self.name or self.model


class AnchorSettings(Section):
    proxy: ProxySettings = ProxySettings()
    rubric: Rubric = shipped_rubric(DEFAULT_RUBRIC)
    min_target_fire: _Share = Field(default=0.5, gt=0, description="Under this a judge is uninformative.")
    derive: bool = Field(
        default=False, description="Take observables from retries, contract failures and tool errors."
    )
    judges: tuple[ModelJudge, ...] = Field(default=(), max_length=MAX_JUDGES)
    sample_rate: _Share = Field(default=0.1, description="The share of accepted turns that models judge.")
    max_calls_per_hour: int = Field(default=600, ge=0, le=10**6, description="For each process.")

    @field_validator("rubric", mode="before")
    @classmethod
    def _find_rubric(cls, rubric: Any) -> Any:
        return shipped_rubric(rubric) if isinstance(rubric, str) else rubric

    @field_validator("judges")
    @classmethod
    def _names_differ(cls, judges: tuple[ModelJudge, ...]) -> tuple[ModelJudge, ...]:
        if len({judge.label for judge in judges}) < len(judges):
            raise ValueError("two judges have one name; give each a `name`")
        return judges
