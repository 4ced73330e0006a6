"""Agents that pass a conversation round with no work in between."""

import msgspec

from driftline.observer.detector import Alarm
from driftline.observer.step import Step


class HandBacks(msgspec.Struct, gc=False):
    """Hand-offs in a row, each by another agent than the one before."""

    since: int
    seat: int = -1
    counts: dict[int, int] = msgspec.field(default_factory=dict)
    """By seat."""
    before: str = ""

    def add(self, step: Step, tool: str) -> Alarm | None:
        if step.seat == self.seat:
            return None
        agent, other, rounds = step.turn.agent, self.before, step.policy.loops.rounds
        self.seat, self.before = step.seat, agent
        self.counts[step.seat] = count = self.counts.get(step.seat, 0) + 1
        # A dispatcher may try many agents once each.
        if count < rounds or sum(each >= rounds for each in self.counts.values()) < 2:
            return None
        message = (
            f"{other} and {agent} handed the conversation on {sum(self.counts.values())} times with no work "
            f"in between, the last with {tool}, over turns {self.since} to {step.number}."
        )
        return Alarm(message, first_turn=self.since, tool=tool)
