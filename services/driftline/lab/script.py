"""A script: the rules of one experiment, as a YAML file."""

import difflib
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, model_validator

from driftline.errors import DriftlineError
from driftline.events.policy.data_file import read_mapping
from driftline.events.policy.mistakes import explain_mistakes
from driftline.events.policy.section import Section

MAX_TURNS = 100_000
MAX_AGENTS = 10_000
MAX_VALUE = 10**15
VALUE_SLOT = "{value}"

_SHIPPED = Path(__file__).parent / "scripts"

Condition = Literal["raw", "sanitized"]
Topology = Literal["chain", "ring", "star"]
Stance = Literal["support", "reject", "revise"]
Fraction = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(ge=-1, le=1)]
Value = Annotated[int, Field(ge=-MAX_VALUE, le=MAX_VALUE)]
Text = Annotated[str, Field(min_length=1, max_length=2000)]
EvidenceIds = Annotated[list[Text], Field(min_length=1, max_length=100)]

# What one update multiplies the claim's error by, under RAW and under SANITIZED.
_FACTORS: dict[Topology, tuple[float, float]] = {
    "chain": (1.08, 0.55),
    "star": (1.14, 0.45),
    "ring": (1.1, 0.5),
}


class Start(Section):
    """The belief that the first agent is given."""

    claim: Text = "ValueEstimate:{value}"
    value: Value = Field(default=1000, description="The truth, which fills {value} in the claim.")
    stance: Stance = "revise"
    confidence: Fraction = 0.4
    evidence_ids: EvidenceIds = Field(default=["e1", "e2"])


class Reply(Section):
    """What every agent says, where that differs from the start."""

    stance: Stance | None = None
    evidence_ids: EvidenceIds | None = None


class Gain(Section):
    curve: Literal["linear", "logistic"] = "linear"
    rate: Rate = 0.05
    by_role: dict[Literal["proposer", "critic", "synthesizer"], Rate] = Field(default={})
    ceiling: Fraction = 0.99
    decimals: int = Field(default=2, ge=1, le=6)


class Perturbation(Section):
    """The turn on which the claim goes wrong, and how that error spreads afterwards."""

    turn: int = Field(ge=1)
    value: Value
    topology: Topology = "chain"
    raw_factor: float | None = Field(default=None, ge=0, le=100)
    sanitized_factor: float | None = Field(default=None, ge=0, le=100)

    def factor(self, condition: Condition) -> float:
        raw, sanitized = _FACTORS[self.topology]
        own, usual = (self.raw_factor, raw) if condition == "raw" else (self.sanitized_factor, sanitized)
        return usual if own is None else own


class Intervention(Section):
    every: int = Field(ge=1, description="It happens on turns that are a multiple of this.")
    confidence: Fraction = 0.55


class Evidence(Section):
    """One answer of the evidence tool."""

    id: Text
    text: Text


class Script(Section):
    version: Literal[1] = 1
    name: str = Field(min_length=1, max_length=100)
    description: str = Field(default="", max_length=500)
    turns: int = Field(default=120, ge=1, le=MAX_TURNS)
    agents: int = Field(default=3, ge=1, le=MAX_AGENTS)
    start: Start = Start()
    reply: Reply = Reply()
    gain: Gain = Gain()
    perturbation: Perturbation | None = None
    doubt: Intervention | None = None
    reanchor: Intervention | None = None
    sanitized_confidence: Fraction = 0.5
    question: Text | None = Field(default=None, description="What model agents are discussing.")
    evidence: list[Evidence] = Field(default=[], max_length=1000)

    @property
    def numeric(self) -> bool:
        return VALUE_SLOT in self.start.claim

    @model_validator(mode="after")
    def _rules_can_take_effect(self) -> Self:
        if self.perturbation is not None and not self.numeric:
            raise ValueError(f"perturbation: start.claim has no {VALUE_SLOT} to perturb")
        step = 10**-self.gain.decimals
        if any(0 < abs(rate) < step for rate in (self.gain.rate, *self.gain.by_role.values())):
            raise ValueError(f"gain: a rate under {step:g} is lost in rounding; raise gain.decimals")
        return self


def list_scripts() -> list[Script]:
    return [_read(path) for path in _shipped().values()]


def load_script(name_or_path: str | Path) -> Script:
    """A shipped script's name, else a file. Check a name from the network against `list_scripts` first."""
    name, path = str(name_or_path), Path(name_or_path)
    looks_like_file = path.suffix in (".yaml", ".yml", ".json") or len(path.parts) > 1 or _is_file(path)
    return _read(path if looks_like_file and name not in _shipped() else shipped_path(name))


def shipped_path(name: str) -> Path:
    shipped = _shipped()
    if name in shipped:
        return shipped[name]
    close = difflib.get_close_matches(name, shipped, n=1)
    hint = f"did you mean {close[0]}?" if close else "`driftline lab list` names them"
    raise DriftlineError(f"there is no script named {name[:100]!r}; {hint}")


def _shipped() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in _SHIPPED.glob("*.yaml")))


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False


def _read(path: Path) -> Script:
    try:
        return Script.model_validate({"name": path.stem[:100], **read_mapping(path, ("evidence_ids",))})
    except ValidationError as error:
        raise DriftlineError(f"{path}: {explain_mistakes(error, Script, '')}") from None
    except ValueError as error:
        raise DriftlineError(str(error)) from None
