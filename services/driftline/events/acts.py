"""What people say of a run. Acts have a stream of their own, since they may come after the run expired."""

from typing import Literal

import msgspec

FindingState = Literal["open", "acknowledged", "false", "resolved"]


class _Act(msgspec.Struct, kw_only=True, tag_field="act", tag=str.lower):
    run_id: str
    at: float = 0.0
    """When the log took it, in epoch seconds."""
    version: Literal[1] = 1


class Feedback(_Act):
    """Any state but `open` stops the finding's page."""

    finding: str
    state: FindingState
    note: str = ""


class Halt(_Act):
    """Closes the gate of the run's id, until one with `lift` opens it."""

    reason: str = ""
    lift: bool = False


class Outcome(_Act):
    success: bool


Act = Feedback | Halt | Outcome
