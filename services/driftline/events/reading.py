"""What the fold reads from a turn's text.

It holds none of that text, so it can stand in for text that was clipped or redacted before the log.
"""

from typing import Annotated

import msgspec

from driftline.events.activity import Activity
from driftline.events.hashing import Hash
from driftline.events.request import Request
from driftline.events.speech import Speech
from driftline.events.units import ONE

MAX_STEP = 2**53
MAX_EVIDENCE_IDS = 1024
MAX_REASON_CHARS = 300
MAX_MARKS = 3072

Reason = Annotated[str, msgspec.Meta(max_length=MAX_REASON_CHARS)]
Marks = Annotated[tuple[Hash, ...], msgspec.Meta(max_length=MAX_MARKS)]


class Reading(msgspec.Struct, omit_defaults=True, gc=False):
    readable: bool = False
    """There was an unredacted output, a belief, a tool call that can be compared, or an interaction."""
    checked: bool = False
    """There was a whole, non-empty output, so the contract's flags are measured."""
    differs: bool | None = None
    parse_error: Reason | None = None
    logic_error: Reason | None = None
    label_miss: Annotated[int, msgspec.Meta(ge=1, le=3)] | None = None
    has_belief: bool = False
    has_all_belief_keys: bool = False
    step: Annotated[int, msgspec.Meta(ge=-MAX_STEP, le=MAX_STEP)] | None = None
    confidence: Annotated[int, msgspec.Meta(ge=0, le=ONE)] | None = None
    """In billionths."""
    rescaled: bool = False
    unwrapped: bool = False
    claim: Hash | None = None
    claim_value: float | None = None
    stance: Hash | None = None
    evidence: Annotated[tuple[Hash, ...], msgspec.Meta(max_length=MAX_EVIDENCE_IDS)] = ()
    activity: Activity | None = None
    rules: Annotated[dict[Reason, bool], msgspec.Meta(max_length=100)] | None = None
    """Whether each of the policy's rules matched, by its key. Only where text did not reach the log."""
    in_prose: bool = False
    """The confidence was stated in a sentence."""
    request: Request | None = None
    speech: Speech | None = None
    task: Hash | None = None
    given: Marks = ()
    """The marks of the identifiers in the task and the input."""
    learned: Marks = ()
    """Those in the result or the message."""
    whole_prompt: bool = False
    """The turn brought all else that the model had been given."""
    partial: bool = False
    """The model saw something that could not be searched for identifiers."""
