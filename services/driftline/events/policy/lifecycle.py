"""How long turns wait for one another, and how long runs and findings last."""

from pydantic import Field

from driftline.events.policy.section import Section

# With the capped parts of a run's state, this stays under Kafka's default limit for a record.
MAX_REORDER_BYTES = 600_000


class LifecycleSettings(Section):
    reorder_window_s: float = Field(default=2, ge=0, le=3600, description="How long an early turn waits.")
    reorder_turns: int = Field(default=1000, ge=0, le=5000, description="How many turns of a run may wait.")
    reorder_bytes: int = Field(default=MAX_REORDER_BYTES, ge=0, le=MAX_REORDER_BYTES)
    idle_after_s: float = Field(default=900, gt=0, description="Silence after which a run is idle.")
    hold_findings_s: float = Field(
        default=300, ge=0, description="The least time for which a finding stays open."
    )
    expire_after_s: float = Field(
        default=86_400, gt=0, description="Silence after which a run's state is dropped."
    )
