"""The turn event: one step of one agent in one run."""

from itertools import islice
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from driftline.events.interaction import Interaction
from driftline.events.span import Span

MAX_TURN = 2**53
MAX_TAGS = 32
MAX_TAG_KEY_CHARS = 100
MAX_TAG_VALUE_CHARS = 200
DEFAULT_SYSTEM = "default"
REDACTED = "__REDACTED__"
"""What OpenInference writes in place of hidden content."""

RunId = Annotated[str, Field(min_length=1, max_length=512, coerce_numbers_to_str=True)]
Name = Annotated[str, Field(min_length=1, max_length=200, coerce_numbers_to_str=True)]
Label = Annotated[str, Field(max_length=200, coerce_numbers_to_str=True)]
Count = Annotated[int, Field(ge=0, le=10**12)]


def _or_none(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        return None


def read_tags(value: Any) -> dict[str, str] | None:
    """The first MAX_TAGS entries that are a short text, a number or a boolean, as text."""
    if not isinstance(value, dict):
        return None
    texts = (
        (key, str(item).lower() if isinstance(item, bool) else str(item))
        for key, item in value.items()
        if isinstance(key, str) and isinstance(item, str | int | float)
    )
    fitting = (
        (key, text)
        for key, text in texts
        if 0 < len(key) <= MAX_TAG_KEY_CHARS and len(text) <= MAX_TAG_VALUE_CHARS
    )
    return dict(islice(fitting, MAX_TAGS)) or None


class Belief(BaseModel):
    """A belief that the sender has parsed already. It is read as leniently as one in `output`."""

    claim: Any = None
    stance: Any = None
    confidence: Any = Field(default=None, description='From 0 to 1. "85%" and 85 are read as 0.85.')
    evidence_ids: Any = None


class ToolCall(BaseModel):
    name: Name
    id: Name | None = Field(default=None, description="The call's id.")
    arguments: Any = Field(default=None, description="Text or JSON.")
    result: Any = Field(default=None, description="Text or JSON.")
    error: Any = Field(default=None, description="True, or the error itself, if the call failed.")


class Ending(BaseModel):
    """How a run ended, if it did not end well."""

    how: Literal["error", "step_limit"]
    error: Label | None = Field(default=None, description="A short type name or status, never a message.")

    _ignore_an_odd_error = field_validator("error", mode="wrap")(_or_none)


class Clip(BaseModel):
    """The whole value of a field that was too large for the log."""

    length: Count = Field(description="In bytes of UTF-8.")
    sha256: str = Field(max_length=64)


class Turn(BaseModel):
    """Its Kafka key is `run_id`. Unknown fields stay in the log and are ignored."""

    model_config = ConfigDict(allow_inf_nan=False)

    run_id: RunId
    agent: Name = Field(description="The speaker.")
    system: Name = Field(default=DEFAULT_SYSTEM, description="The application.")
    turn: int | None = Field(
        default=None, ge=1, le=MAX_TURN, description="Without it, turns count in log order."
    )
    event_id: RunId | None = Field(default=None, description="Identifies a resend of an unnumbered turn.")
    timestamp: float | str | None = Field(default=None, description="RFC 3339, or a count since the epoch.")
    output: str | None = Field(default=None, description="What the model wrote, byte for byte.")
    expected: str | None = Field(default=None, description="What the contract expected.")
    input: Any = Field(default=None, description="What the model was given.")
    context: str | None = Field(default=None, description="All else that the model had been given.")
    injected: str | None = Field(default=None, description="What was passed on to the next agent.")
    belief: Belief | None = None
    tool: ToolCall | None = None
    step_id: Name | None = Field(default=None, description="The same on all calls of one model reply.")
    task: str | None = Field(
        default=None, description="What the run is for. It holds until another is given."
    )
    latency_s: float | None = Field(default=None, ge=0, le=1e9)
    parent_turn: int | None = Field(default=None, ge=0, le=MAX_TURN)
    semantic_drift: float | None = Field(default=None, ge=-1e-3, le=2.001)
    agent_count: int | None = Field(default=None, ge=1, le=10**6, description="The length of a cycle.")
    ground_truth: float | None = Field(default=None, description="The true value of a numeric claim.")
    experiment: Label | None = None
    condition: Literal["raw", "sanitized"] | None = None
    cohort: Label | None = None
    model: Label | None = None
    tokens: Count | dict[str, Any] | None = Field(
        default=None, description="A total, or a model's usage object."
    )
    cost_usd: float | None = Field(default=None, ge=0, le=1e9, description="What this turn cost.")
    tags: dict[str, str] | None = Field(
        default=None,
        description=f"They hold for the run. At most {MAX_TAGS}, with keys of up to {MAX_TAG_KEY_CHARS} "
        f"characters and values of up to {MAX_TAG_VALUE_CHARS}.",
    )
    interaction: Interaction | None = None
    final: bool | None = Field(default=None, description="True on the run's last turn.")
    end_of_run: bool | None = Field(
        default=None, description="Not a turn: it says that the run ended with the turns sent before it."
    )
    ending: Ending | None = Field(default=None, description="The run ended in an error or at a step limit.")
    call_started: bool | None = Field(
        default=None,
        description="Not a turn: `tool` has begun. The turn with that `tool.id`, or else name, ends it.",
    )
    lost_turns: Count | None = Field(
        default=None, description="The sender lost this many of the run's turns, or could not read them."
    )
    rejected: bool | None = Field(default=None, description="Set by driftline: it refused those lost turns.")
    backfill: bool | None = Field(default=None, description="The run is analysed but never pages.")
    content: Literal["missing", "redacted", "truncated"] | None = Field(
        default=None, description="Why the output cannot be judged. Its contract flags are then null."
    )
    clipped: dict[str, Clip] | None = Field(
        default=None, description="The fields that were cut to fit the log."
    )
    reading: dict[str, Any] | None = Field(
        default=None,
        description="What was read before text was clipped or redacted. See reading.schema.json.",
    )
    span: Span | None = None
    schema_version: Literal[1] = 1

    @property
    def is_notice(self) -> bool:
        """It speaks of the run's turns, and is none itself."""
        if self.end_of_run or self.call_started:
            return True
        if not (self.lost_turns or self.ending):
            return False
        said = (self.turn, self.output, self.tool, self.belief, self.interaction, self.span, self.content)
        return all(each is None for each in said)

    @field_validator("system", mode="before")
    @classmethod
    def _null_system_is_default(cls, value: Any) -> Any:
        return DEFAULT_SYSTEM if value is None else value

    @field_validator("schema_version", mode="before")
    @classmethod
    def _null_version_is_the_first(cls, value: Any) -> Any:
        return 1 if value is None else value

    # A sender's own field may share one of these common names, and is then an unknown field.
    _ignore_a_namesake = field_validator(
        "injected", "context", "backfill", "content", "clipped", "reading", "span", "rejected", mode="wrap"
    )(_or_none)

    _keep_the_plain_tags = field_validator("tags", mode="before")(read_tags)

    @field_validator("condition", mode="before")
    @classmethod
    def _fold_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value
