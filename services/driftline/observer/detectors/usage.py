"""What a run used: each tool's calls and errors, and its time."""

from typing import TYPE_CHECKING

import msgspec

from driftline.events.outputs import Summary
from driftline.events.policy import SystemPolicy
from driftline.events.times import epoch_seconds
from driftline.observer import concerns
from driftline.observer.detector import Alarms, Detector
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.observer.state import RunState

MAX_TOOLS = 64
"""Beyond these, a tool is counted by name only if one of the policy's rules names it."""
OTHER_TOOLS = "(other tools)"


class Usage(Detector):
    takes = concerns.CALL | concerns.TIME

    tools: dict[str, tuple[int, int]] = msgspec.field(default_factory=dict)
    started_at: float | None = None
    """By the turns' own timestamps, as is `ended_at`."""
    ended_at: float = 0.0
    latency_s: float | None = None

    @property
    def duration_s(self) -> float | None:
        """From the first timestamp to the last, or else the sum of the turns' latencies."""
        if self.started_at is None or self.started_at == self.ended_at:
            return self.latency_s
        return round(self.ended_at - self.started_at, 6)

    def on_turn(self, step: Step, run: "RunState") -> Alarms:
        turn = step.turn
        if turn.tool is not None:
            name, activity = turn.tool.name, step.reading.activity
            if name not in self.tools and len(self.tools) >= MAX_TOOLS:
                named = len(self.tools) < 2 * MAX_TOOLS and any(
                    name in rule.when for rule in step.policy.rules
                )
                name = name if named else OTHER_TOOLS
            calls, errors = self.tools.get(name, (0, 0))
            self.tools[name] = (calls + 1, errors + (activity is not None and activity.failed))
        if turn.latency_s is not None:
            self.latency_s = (self.latency_s or 0) + turn.latency_s
        if turn.timestamp is not None and (moment := epoch_seconds(turn.timestamp)) is not None:
            if self.started_at is None:
                self.started_at = self.ended_at = moment
            self.started_at, self.ended_at = min(self.started_at, moment), max(self.ended_at, moment)
        return ()

    def summarize(self, summary: Summary, policy: SystemPolicy, run: "RunState") -> None:
        summary.tools, summary.started_at = dict(self.tools), self.started_at
        summary.duration_s = self.duration_s
