"""One run, replayed turn by turn: what the explorer shows and a report prints."""

import msgspec

from driftline.events.controls import Control, Embedding
from driftline.events.outputs import Summary
from driftline.events.policy import SystemPolicy
from driftline.observer.detectors.corridor.corridor import add_semantic_drift
from driftline.observer.step import Step


class RunHistory(msgspec.Struct):
    summary: Summary
    steps: list[Step]
    """In order. Each has the turn as it was sent, its signals and the policy that it was folded under."""
    policy: SystemPolicy
    """The latest one in force."""


def merge_embeddings(steps: list[Step], controls: list[Control]) -> None:
    """A measured semantic drift reaches the log after its turn's signals, and is shown among them."""
    measured = {(c.run_id, c.turn): c.semantic_drift for c in controls if isinstance(c, Embedding)}
    if measured:
        for step in steps:
            if (drift := measured.get((step.signals.run_id, step.number))) is not None:
                add_semantic_drift(step.signals, drift, step.policy)
