"""The two things that an audit can replay, files and a log, behind one call."""

from collections.abc import Callable
from typing import Protocol

from driftline.events.controls import Control
from driftline.events.outputs import Summary
from driftline.events.policy import Policy
from driftline.observer.step import Step

OnSummary = Callable[[Summary], None]
OnSteps = Callable[[list[Step], list[Control]], None]


class Source(Protocol):
    def replay(self, policy: Policy | None, on_summary: OnSummary, on_steps: OnSteps | None = None) -> None:
        """Without a policy, a log is replayed under those that it recorded and files under the default."""
