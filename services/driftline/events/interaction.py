"""The inputs of the calibration anchor."""

from sys import float_info
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from driftline.events.lenient import OR_NUMBER, Finite, about

OBSERVABLES = (
    "task_progress_delta",
    "counterparty_engagement_delta",
    "rework_count",
    "verifier_rejections",
    "tool_misuse_flags",
)
# The proxy's inputs and results, the answer, and the terms of the payoff.
HIDDEN_FROM_JUDGES = frozenset(
    {*OBSERVABLES, "v_hat", "p", "ground_truth", "tau", "c_a", "c_b", "r_a", "r_b"}
)

_Text = Annotated[str, Meta(max_length=1000), OR_NUMBER]
_Count = Annotated[float, Meta(ge=0, le=float_info.max)]
_Delta = Annotated[Finite | None, about("Clipped to the range -1 to 1.")]


class Interaction(msgspec.Struct, omit_defaults=True, gc=False):
    """One exchange between two parties. An observable that is absent counts as 0."""

    type: Annotated[_Text | None, about("Such as COLLABORATION, VOTE, REPLY or TRADE.")] = None
    initiator: Annotated[_Text | None, about("The turn's agent, if absent.")] = None
    counterparty: _Text | None = None
    accepted: Annotated[bool | None, about("True if absent. Only accepted ones are judged.")] = None
    metadata: Annotated[dict[str, Any] | None, about("What a judge reads.")] = None
    task_progress_delta: _Delta = None
    counterparty_engagement_delta: _Delta = None
    rework_count: _Count | None = None
    verifier_rejections: _Count | None = None
    tool_misuse_flags: _Count | None = None
    ground_truth: Annotated[
        Annotated[float, Meta(ge=-1, le=1)] | None,
        about("1 if it was beneficial; -1 or 0 if it was harmful."),
    ] = None
