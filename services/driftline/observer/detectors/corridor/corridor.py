"""The corridor: six signals and their limits."""

from functools import partial
from math import log2
from typing import TYPE_CHECKING, NamedTuple, Self

import msgspec

from driftline.events.controls import Control, Embedding
from driftline.events.hashing import hash_text
from driftline.events.outputs import CorridorStatus, Route, Signals, Summary
from driftline.events.policy import CorridorSpec, SystemPolicy
from driftline.events.turn import REDACTED
from driftline.observer.detector import Alarm, Alarms, Detector
from driftline.observer.detectors.corridor.branches import Branches
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.observer.state import RunState

# The model reads 256 tokens, which is about this much English.
MAX_TEXT_CHARS = 1200
# Tool names beyond these share counters, so entropy is understated only far above any useful limit.
MAX_TOOLS = 256
SHARED_TOOLS = 64


class Limit(NamedTuple):
    key: str
    """In CorridorSpec."""
    label: str
    violation: bool


LIMITS = {
    "semantic_drift": Limit("max_semantic_drift", "semantic drift", False),
    "latency_drift": Limit("max_latency_drift", "latency drift", False),
    "tool_entropy": Limit("max_tool_entropy", "tool entropy", True),
    "branching_pressure": Limit("max_branching_pressure", "branching pressure", True),
    "retry_ratio": Limit("max_retry_ratio", "retry ratio", True),
    "step_count": Limit("max_steps", "step count", True),
}
"""By the signal's name, which is also its name in `corridor_breaches`."""

_DEFAULT_SPEC = CorridorSpec()
# Rounding keeps a value that equals its limit from breaching it by a float's error.
_DIGITS = 9


class CorridorState(Detector):
    kind, title = "corridor", "Corridor breach"
    help = "The run passed a limit of the policy's corridor, such as on its steps or retries."

    steps: int = 0
    turn: int = 0
    task: str | None = None
    semantic_drift: float | None = None
    semantic_turn: int = 0
    latency: float | None = None
    latency_drift: float | None = None
    latency_turn: int = 0
    tools: dict[int, int] | None = None
    """Calls, by the hash of the tool's name."""
    calls: int = 0
    weight: float = 0.0
    """The sum of n log n over those counts, from which entropy follows in constant time."""
    entropy: float | None = None
    failed_tool: int | None = None
    """The tool of the latest call, if that call failed."""
    retries: int = 0
    branches: Branches | None = None

    def on_turn(self, step: Step, run: "RunState") -> Alarms:
        turn, signals = step.turn, step.signals
        self.turn = step.number
        signals.step_count = self.steps = self.steps + 1
        if turn.task:
            self.task = None if turn.task == REDACTED else turn.task[:MAX_TEXT_CHARS]
        step.task = self.task
        if turn.semantic_drift is not None:
            signals.semantic_drift = self.semantic_drift = turn.semantic_drift
            self.semantic_turn = step.number
        if (latency := turn.latency_s) is not None:
            if self.latency is not None:
                signals.latency_drift = self.latency_drift = round(latency - self.latency, _DIGITS)
                self.latency_turn = step.number
            self.latency = latency
        if turn.tool is not None:
            activity = step.reading.activity
            _count_call(self, turn.tool.name, activity is not None and activity.failed)
        if turn.parent_turn is not None:
            self.branches = self.branches or Branches()
            self.branches.add(step.number, turn.parent_turn)
        if self.branches is not None:
            signals.branching_pressure = self.branches.open
        signals.tool_entropy = self.entropy
        signals.retry_ratio = self.retries / self.steps

        own_spec = step.policy.corridor
        _judge(signals, own_spec or _DEFAULT_SPEC)
        if own_spec is None or not signals.corridor_breaches:
            return ()
        return [Alarm(partial(describe_breach, signals, own_spec))]

    def on_control(self, control: Control, policy: SystemPolicy, run: "RunState") -> Alarms:
        """An embedding may come long after its turn, out of order or twice."""
        # One beyond the latest turn was measured for an earlier run of the same id, which has expired.
        if not isinstance(control, Embedding) or control.turn > self.turn:
            return ()
        drift, spec = control.semantic_drift, policy.corridor
        if control.turn > self.semantic_turn:
            self.semantic_drift, self.semantic_turn = drift, control.turn
        if spec is None or spec.max_semantic_drift is None or drift <= spec.max_semantic_drift:
            return ()
        sentence = _describe({"semantic_drift": drift}, spec, control.turn)
        return [Alarm(sentence, turn=control.turn, agent=control.agent)]

    def summarize(self, summary: Summary, policy: SystemPolicy, run: "RunState") -> None:
        if not self.steps:
            return
        summary.tool_entropy = self.entropy
        summary.branching_pressure = None if self.branches is None else self.branches.open
        summary.retry_ratio = self.retries / self.steps
        summary.step_count = self.steps
        # The status is the latest turn's, so a value from an earlier turn is reported but not judged.
        summary.semantic_drift = self.semantic_drift if self.semantic_turn == self.turn else None
        summary.latency_drift = self.latency_drift if self.latency_turn == self.turn else None
        _judge(summary, policy.corridor or _DEFAULT_SPEC)
        summary.semantic_drift, summary.latency_drift = self.semantic_drift, self.latency_drift

    def rewound(self, then: Self) -> Self:
        return msgspec.structs.replace(then, steps=self.steps, task=self.task, branches=self.branches)


def add_semantic_drift(signals: Signals, drift: float, policy: SystemPolicy) -> None:
    """Makes a turn's signals what they would be had its measured drift come with it."""
    signals.semantic_drift = drift
    _judge(signals, policy.corridor or _DEFAULT_SPEC)


def describe_breach(signals: Signals, spec: CorridorSpec) -> str:
    return _describe({name: getattr(signals, name) for name in signals.corridor_breaches}, spec, signals.turn)


def _count_call(state: CorridorState, name: str, failed: bool) -> None:
    tool = hash_text(name)
    state.retries += tool == state.failed_tool or "retry" in name.lower()
    state.failed_tool = tool if failed else None
    if state.tools is None:
        state.tools = {}
    if tool not in state.tools and len(state.tools) >= MAX_TOOLS:
        tool %= SHARED_TOOLS
    state.tools[tool] = count = state.tools.get(tool, 0) + 1
    state.calls += 1
    if count > 1:
        state.weight += count * log2(count) - (count - 1) * log2(count - 1)
    state.entropy = abs(round(log2(state.calls) - state.weight / state.calls, _DIGITS))


def _judge(values: Signals | Summary, spec: CorridorSpec) -> None:
    # Spelt out because it runs on every turn: a loop over LIMITS takes four times as long.
    breaches: tuple[str, ...] = ()
    if (value := values.semantic_drift) and (limit := spec.max_semantic_drift) is not None and value > limit:
        breaches += ("semantic_drift",)
    if (value := values.latency_drift) and (limit := spec.max_latency_drift) is not None and value > limit:
        breaches += ("latency_drift",)
    warnings = len(breaches)
    if (value := values.tool_entropy) and (limit := spec.max_tool_entropy) is not None and value > limit:
        breaches += ("tool_entropy",)
    value = values.branching_pressure
    if value and (limit := spec.max_branching_pressure) is not None and value > limit:
        breaches += ("branching_pressure",)
    if (value := values.retry_ratio) and (limit := spec.max_retry_ratio) is not None and value > limit:
        breaches += ("retry_ratio",)
    if (value := values.step_count) and (limit := spec.max_steps) is not None and value > limit:
        breaches += ("step_count",)

    status: CorridorStatus = "stable"
    route: Route = "continue"
    if len(breaches) > warnings:
        status, route = "halted", spec.on_violation
    elif breaches:
        status, route = "warning", spec.on_warning
    values.corridor_status, values.route, values.corridor_breaches = status, route, breaches


def _describe(values: dict[str, float], spec: CorridorSpec, number: int) -> str:
    parts = []
    for name, value in values.items():
        limit = getattr(spec, LIMITS[name].key)
        shown = round(value, 3) if round(value, 3) > limit else value
        unit = " s" if name == "latency_drift" else ""
        parts.append(f"{LIMITS[name].label} was {shown}{unit} (limit {limit}{unit})")
    return f"The run left its corridor on turn {number}: {' and '.join(parts)}."
