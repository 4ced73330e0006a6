"""Unsourced: an agent acts on an identifier that nobody gave it."""

from typing import TYPE_CHECKING

import msgspec

from driftline.observer import concerns
from driftline.observer.detector import Alarm, Alarms, Detector
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.observer.state import RunState

MAX_KNOWN = 2048


class Unsourced(Detector):
    kind, title = "unsourced", "Unsourced identifier"
    help = "An agent passed a tool an identifier that was in no task, message or result before it."
    apart, rewinds = 5, True
    takes = concerns.SOURCED

    turn: int = 0
    measured: bool = False
    """All that the model was given is known, from the run's start."""
    known: set[int] = msgspec.field(default_factory=set)
    prompted: bool = False
    """A span has brought the model's whole prompt. Without that, the run's history may lie elsewhere."""

    def on_turn(self, step: Step, run: "RunState") -> Alarms:
        reading, turn = step.reading, step.turn
        if step.number == 1:
            self.measured = reading.task is not None or run.exchange.begins
        if not self.measured:
            return ()
        missed, self.turn = step.number > self.turn + 1 or turn.lost_turns, step.number
        if missed or reading.partial or not reading.readable or len(self.known) > MAX_KNOWN:
            self.measured, self.known = False, set()
            return ()
        self.prompted = self.prompted or reading.whole_prompt
        self.known.update(reading.given)
        identifiers = () if reading.request is None else reading.request.identifiers
        invented = not self.known.issuperset(identifiers)
        self.known.update(identifiers, reading.learned)
        if not invented or turn.tool is None or run.exchange.by_user or (turn.span and not self.prompted):
            return ()
        message = (
            f"{turn.agent} called {turn.tool.name} on turn {step.number} with an identifier "
            "that was in no task, message or result before it."
        )
        return [Alarm(message, tool=turn.tool.name)]
