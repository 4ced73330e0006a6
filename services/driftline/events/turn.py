"""The turn event: one step of one agent in one run."""

from itertools import islice
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta
from pydantic import BeforeValidator

from driftline.events.interaction import Interaction
from driftline.events.lenient import OR_NONE, OR_NUMBER, Finite, about
from driftline.events.span import Span

MAX_TURN = 2**53
MAX_ID_CHARS = 512
MAX_TAGS = 32
MAX_TAG_KEY_CHARS = 100
MAX_TAG_VALUE_CHARS = 200
DEFAULT_SYSTEM = "default"
REDACTED = "__REDACTED__"
"""What OpenInference writes in place of hidden content."""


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


def _if_null(default: Any) -> BeforeValidator:
    return BeforeValidator(lambda value: default if value is None else value)


RunId = Annotated[str, Meta(min_length=1, max_length=MAX_ID_CHARS), OR_NUMBER]
Name = Annotated[str, Meta(min_length=1, max_length=200), OR_NUMBER]
Label = Annotated[str, Meta(max_length=200), OR_NUMBER]
Count = Annotated[int, Meta(ge=0, le=10**12)]
_Amount = Annotated[float, Meta(ge=0, le=1e9)]
_TagKey = Annotated[str, Meta(min_length=1, max_length=MAX_TAG_KEY_CHARS)]
_TagValue = Annotated[str, Meta(max_length=MAX_TAG_VALUE_CHARS)]
# An empty mapping is valid, and is left to `read_tags`.
_Tags = Annotated[
    dict[_TagKey, _TagValue], Meta(min_length=1, max_length=MAX_TAGS, extra_json_schema={"minProperties": 0})
]
_ANY_CASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class Belief(msgspec.Struct, gc=False):
    """A belief that the sender has parsed already. It is read as leniently as one in `output`."""

    claim: Any = None
    stance: Any = None
    confidence: Annotated[Any, about('From 0 to 1. "85%" and 85 are read as 0.85.')] = None
    evidence_ids: Any = None


class ToolCall(msgspec.Struct, gc=False):
    name: Name
    id: Annotated[Name | None, about("The call's id.")] = None
    arguments: Annotated[Any, about("Text or JSON.")] = None
    result: Annotated[Any, about("Text or JSON.")] = None
    error: Annotated[Any, about("True, or the error itself, if the call failed.")] = None


class Ending(msgspec.Struct, gc=False):
    """How a run ended, if it did not end well."""

    how: Literal["error", "step_limit"]
    error: Annotated[Label | None, about("A short type name or status, never a message."), OR_NONE] = None


class Clip(msgspec.Struct, gc=False):
    """The whole value of a field that was too large for the log."""

    length: Annotated[Count, about("In bytes of UTF-8.")]
    sha256: Annotated[str, Meta(max_length=64)]


# OR_NONE marks a common name, which a sender's own field may share. That is then an unknown field.
class Turn(msgspec.Struct, gc=False):
    """Its Kafka key is `run_id`. Unknown fields stay in the log and are ignored."""

    run_id: RunId
    agent: Annotated[Name, about("The speaker.")]
    system: Annotated[Name, about("The application."), _if_null(DEFAULT_SYSTEM)] = DEFAULT_SYSTEM
    turn: Annotated[
        Annotated[int, Meta(ge=1, le=MAX_TURN)] | None, about("Without it, turns count in log order.")
    ] = None
    event_id: Annotated[RunId | None, about("Identifies a resend of an unnumbered turn.")] = None
    timestamp: Annotated[Finite | str | None, about("RFC 3339, or a count since the epoch.")] = None
    output: Annotated[str | None, about("What the model wrote, byte for byte.")] = None
    expected: Annotated[str | None, about("What the contract expected.")] = None
    input: Annotated[Any, about("What the model was given.")] = None
    context: Annotated[str | None, about("All else that the model had been given."), OR_NONE] = None
    injected: Annotated[str | None, about("What was passed on to the next agent."), OR_NONE] = None
    belief: Belief | None = None
    tool: ToolCall | None = None
    step_id: Annotated[Name | None, about("The same on all calls of one model reply.")] = None
    task: Annotated[str | None, about("What the run is for. It holds until another is given.")] = None
    latency_s: _Amount | None = None
    parent_turn: Annotated[int, Meta(ge=0, le=MAX_TURN)] | None = None
    semantic_drift: Annotated[float, Meta(ge=-1e-3, le=2.001)] | None = None
    agent_count: Annotated[Annotated[int, Meta(ge=1, le=10**6)] | None, about("The length of a cycle.")] = (
        None
    )
    ground_truth: Annotated[Finite | None, about("The true value of a numeric claim.")] = None
    experiment: Label | None = None
    condition: Annotated[Literal["raw", "sanitized"] | None, _ANY_CASE] = None
    cohort: Label | None = None
    model: Label | None = None
    tokens: Annotated[Count | dict[str, Any] | None, about("A total, or a model's usage object.")] = None
    cost_usd: Annotated[_Amount | None, about("What this turn cost.")] = None
    tags: Annotated[_Tags | None, about("They hold for the run."), BeforeValidator(read_tags)] = None
    interaction: Interaction | None = None
    final: Annotated[bool | None, about("True on the run's last turn.")] = None
    end_of_run: Annotated[
        bool | None, about("Not a turn: it says that the run ended with the turns sent before it.")
    ] = None
    ending: Annotated[Ending | None, about("The run ended in an error or at a step limit.")] = None
    call_started: Annotated[
        bool | None,
        about("Not a turn: `tool` has begun. The turn with that `tool.id`, or else name, ends it."),
    ] = None
    lost_turns: Annotated[
        Count | None, about("The sender lost this many of the run's turns, or could not read them.")
    ] = None
    rejected: Annotated[bool | None, about("Set by driftline: it refused those lost turns."), OR_NONE] = None
    backfill: Annotated[bool | None, about("The run is analysed but never pages."), OR_NONE] = None
    content: Annotated[
        Literal["missing", "redacted", "truncated"] | None,
        about("Why the output cannot be judged. Its contract flags are then null."),
        OR_NONE,
    ] = None
    clipped: Annotated[dict[str, Clip] | None, about("The fields that were cut to fit the log."), OR_NONE] = (
        None
    )
    reading: Annotated[
        dict[str, Any] | None,
        about("What was read before text was clipped or redacted. See reading.schema.json."),
        OR_NONE,
    ] = None
    span: Annotated[Span | None, OR_NONE] = None
    schema_version: Annotated[Literal[1], _if_null(1)] = 1

    @property
    def is_notice(self) -> bool:
        """It speaks of the run's turns, and is none itself."""
        if self.end_of_run or self.call_started:
            return True
        if not (self.lost_turns or self.ending):
            return False
        said = (self.turn, self.output, self.tool, self.belief, self.interaction, self.span, self.content)
        return all(each is None for each in said)
