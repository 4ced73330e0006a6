"""The corridor: six signals and their limits."""

import msgspec

from driftline.events.controls import Embedding
from driftline.events.outputs import Summary
from driftline.events.policy import SystemPolicy
from driftline.observer.step import Alarm, Step


class CorridorState(msgspec.Struct, omit_defaults=True, gc=False):
    pass


def observe(state: CorridorState, step: Step) -> Alarm | None:
    """Called on every turn."""
    return None


def note_embedding(state: CorridorState, embedding: Embedding, policy: SystemPolicy) -> Alarm | None:
    """It may come long after its turn, out of order or twice."""
    return None


def summarize(state: CorridorState, policy: SystemPolicy, summary: Summary) -> None:
    pass
