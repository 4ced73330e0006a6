"""The inputs of the calibration anchor."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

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

_Text = Annotated[str, Field(max_length=1000, coerce_numbers_to_str=True)]
_Count = Annotated[float, Field(ge=0)]


class Interaction(BaseModel):
    """One exchange between two parties. An observable that is absent counts as 0."""

    model_config = ConfigDict(allow_inf_nan=False)

    type: _Text | None = Field(default=None, description="Such as COLLABORATION, VOTE, REPLY or TRADE.")
    initiator: _Text | None = Field(default=None, description="The turn's agent, if absent.")
    counterparty: _Text | None = None
    accepted: bool | None = Field(default=None, description="True if absent. Only accepted ones are judged.")
    metadata: dict[str, Any] | None = Field(default=None, description="What a judge reads.")
    task_progress_delta: float | None = Field(default=None, description="Clipped to the range -1 to 1.")
    counterparty_engagement_delta: float | None = Field(
        default=None, description="Clipped to the range -1 to 1."
    )
    rework_count: _Count | None = None
    verifier_rejections: _Count | None = None
    tool_misuse_flags: _Count | None = None
    ground_truth: float | None = Field(
        default=None, ge=-1, le=1, description="1 if it was beneficial; -1 or 0 if it was harmful."
    )
