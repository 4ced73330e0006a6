"""One run, replayed turn by turn: what the explorer shows and a report prints."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from driftline.events.controls import Control, Embedding
from driftline.events.outputs import Summary
from driftline.events.policy import Policy, SystemPolicy
from driftline.observer.detectors.corridor.corridor import add_semantic_drift
from driftline.observer.step import Step


class RunHistory(msgspec.Struct):
    summary: Summary
    steps: list[Step]
    """In order. Each has the turn as it was sent, its signals and the policy that it was folded under."""
    policy: SystemPolicy
    """The latest one in force."""


class Histories:
    """Gathers them from a replay, keeping every turn in memory. A run's summary comes after its steps."""

    def __init__(self, policy: Policy) -> None:
        """`policy` stands for that of a run which has no turn."""
        self.runs: list[RunHistory] = []
        self._policy = policy
        self._steps = defaultdict[str, list[Step]](list)
        self._controls = defaultdict[str, list[Control]](list)

    def add_steps(self, steps: list[Step], controls: Iterable[Control] = ()) -> None:
        for step in steps:
            self._steps[step.signals.run_id].append(step)
        for control in controls:
            self._controls[control.run_id].append(control)

    def add_summary(self, summary: Summary) -> None:
        steps = self._steps.pop(summary.run_id, [])
        merge_embeddings(steps, self._controls.pop(summary.run_id, []))
        rules = steps[-1].policy if steps else self._policy.for_system(summary.system)
        self.runs.append(RunHistory(summary, steps, rules))


def merge_embeddings(steps: list[Step], controls: list[Control]) -> None:
    """A measured semantic drift reaches the log after its turn's signals, and is shown among them."""
    measured = {(c.run_id, c.turn): c.semantic_drift for c in controls if isinstance(c, Embedding)}
    if measured:
        for step in steps:
            if (drift := measured.get((step.signals.run_id, step.number))) is not None:
                add_semantic_drift(step.signals, drift, step.policy)
