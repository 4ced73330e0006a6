"""What the fold hands to each detector."""

import msgspec

from driftline.events.outputs import Signals
from driftline.events.policy import SystemPolicy
from driftline.events.reading import Reading
from driftline.events.turn import Turn


class Step(msgspec.Struct, gc=False):
    """One turn, in its place in the run. Each detector fills in its own fields of `signals`."""

    number: int
    seat: int
    """Stands for the agent in state: a small number, of which a run has a bounded count."""
    turn: Turn
    reading: Reading
    policy: SystemPolicy
    signals: Signals
    body: bytes = b""
    """The event as it was chained."""
    task: str | None = None
    """The run's task as of this turn. The corridor fills it in."""
    concerns: int = 0
    """The bits of concerns.py, by which the fold picks the detectors."""
