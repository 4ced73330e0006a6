"""The two things that an audit can replay, files and a log, behind one call."""

from collections import defaultdict
from collections.abc import Callable
from typing import Protocol

from driftline.audit.history import RunHistory, merge_embeddings
from driftline.events.controls import Control
from driftline.events.outputs import Summary
from driftline.events.policy import Policy
from driftline.observer.step import Step

OnSummary = Callable[[Summary], None]
OnSteps = Callable[[list[Step], list[Control]], None]


class Source(Protocol):
    def replay(self, policy: Policy | None, on_summary: OnSummary, on_steps: OnSteps | None = None) -> None:
        """Without a policy, a log is replayed under those that it recorded and files under the default."""


def histories(source: Source, policy: Policy | None) -> list[RunHistory]:
    """Keeps every selected turn in memory."""
    steps = defaultdict[str, list[Step]](list)
    controls = defaultdict[str, list[Control]](list)
    found = []

    def on_steps(folded: list[Step], applied: list[Control]) -> None:
        for step in folded:
            steps[step.signals.run_id].append(step)
        for control in applied:
            controls[control.run_id].append(control)

    def on_summary(summary: Summary) -> None:
        own = steps.pop(summary.run_id, [])
        merge_embeddings(own, controls.pop(summary.run_id, []))
        rules = own[-1].policy if own else (policy or Policy()).for_system(summary.system)
        found.append(RunHistory(summary, own, rules))

    source.replay(policy, on_summary, on_steps)
    return found
