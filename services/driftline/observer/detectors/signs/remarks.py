"""Signs in what is said again and again: an agent's apologies and refusals, and a user's complaints."""

from typing import TYPE_CHECKING

import msgspec

from driftline.observer import concerns
from driftline.observer.detector import Alarm, Alarms, Detector
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.observer.state import RunState

_APOLOGIES = 3
_REFUSALS = 3
_COMPLAINTS = 3


class RemarkSigns(Detector):
    rewinds = True
    takes = concerns.SPEECH

    apologies: dict[int, int] = msgspec.field(default_factory=dict)
    """By seat."""
    refusals: int = 0
    complaints: int = 0

    def on_turn(self, step: Step, run: "RunState") -> Alarms:
        if (speech := step.reading.speech) is None:
            return ()
        if speech.apologises:
            self.apologies[step.seat] = count = self.apologies.get(step.seat, 0) + 1
            if count == _APOLOGIES:
                return [Alarm(f"{step.turn.agent} has apologised {count} times.", "apologies", sign=True)]
        if speech.gives_up and step.turn.tool is None and run.exchange.follow_ups:
            self.refusals += 1
            if self.refusals == _REFUSALS:
                return [
                    Alarm(
                        f"{step.turn.agent} has told the user {_REFUSALS} times that it cannot.",
                        "refusals",
                        sign=True,
                    )
                ]
        # The first message states the problem, which is no complaint about the agent.
        if speech.complains and step.number > 1:
            self.complaints += 1
            if self.complaints == _COMPLAINTS:
                return [
                    Alarm("The user has said three times that it is going wrong.", "complaints", sign=True)
                ]
        return ()
