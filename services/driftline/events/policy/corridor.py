"""The corridor's limits and routes."""

from typing import Literal

from pydantic import Field

from driftline.events.policy.section import Section


class CorridorSpec(Section):
    """A signal breaches when it is above its limit. A limit of None is never breached."""

    max_semantic_drift: float | None = Field(default=0.35, ge=0)
    max_latency_drift: float | None = Field(default=1.0, ge=0, description="In seconds.")
    max_tool_entropy: float | None = Field(default=2.0, ge=0, description="In bits.")
    max_branching_pressure: int | None = Field(default=8, ge=0)
    max_retry_ratio: float | None = Field(default=0.25, ge=0)
    max_steps: int | None = Field(default=64, ge=0)
    on_warning: Literal["continue", "reroute", "human"] = "continue"
    on_violation: Literal["halt", "rewind", "human"] = "halt"
