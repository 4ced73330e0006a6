"""Budget: what a run has spent, and whether that is more than its policy allows."""

from typing import TYPE_CHECKING

from driftline.events.outputs import Summary
from driftline.events.policy import SystemPolicy
from driftline.observer import concerns
from driftline.observer.detector import Alarm, Alarms, Detector
from driftline.observer.reading.usage import read_usage, turn_cost
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.observer.state import RunState


class Budget(Detector):
    kind, title, severity = "budget", "Over budget", "critical"
    help = "The run has used more tokens, money, time or turns than its policy allows."
    # A limit is passed once.
    apart = 2**53
    takes = concerns.COST | concerns.OPTED_IN

    cost_usd: float | None = None

    def on_turn(self, step: Step, run: "RunState") -> Alarms:
        turn, limits = step.turn, step.policy.budget
        cost = turn_cost(turn, turn.model or run.model, step.policy)
        if cost is not None:
            self.cost_usd = (self.cost_usd or 0) + cost
        if not limits.active:
            return ()

        passed = []
        if limits.max_tokens is not None and (tokens := run.tokens or 0) > limits.max_tokens:
            passed.append(("tokens", f"{tokens:,} tokens", f"{limits.max_tokens:,}"))
        if limits.max_cost_usd is not None and (spent := self._spent or 0) > limits.max_cost_usd:
            passed.append(("cost", _dollars(spent), _dollars(limits.max_cost_usd)))
        if (
            limits.max_duration_s is not None
            and (seconds := run.usage.duration_s or 0) > limits.max_duration_s
        ):
            passed.append(("duration", f"{seconds:,.0f} s", f"{limits.max_duration_s:,g} s"))
        if limits.max_turns is not None and run.turns > limits.max_turns:
            passed.append(("turns", f"{run.turns:,} turns", f"{limits.max_turns:,}"))
        who = turn.agent if turn.tool is None else f"{turn.agent}, calling {turn.tool.name},"
        alarms = [
            Alarm(
                f"{who} took the run to {used} on turn {step.number}, past its budget of {limit}.",
                name,
            )
            for name, used, limit in passed
        ]
        if limits.max_cost_usd is not None and cost is None and read_usage(turn.tokens or 0).total:
            message = (
                f"Turn {step.number} has no price, so the budget misses it: send cost_usd, or a model "
                "with its input and output tokens, and list an unknown model under budget.prices."
            )
            alarms.append(Alarm(message, "unpriced", sign=True))
        return alarms

    def summarize(self, summary: Summary, policy: SystemPolicy, run: "RunState") -> None:
        summary.cost_usd = self._spent

    @property
    def _spent(self) -> float | None:
        return None if self.cost_usd is None else round(self.cost_usd, 9)


def _dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 else f"${amount:.2g}"
