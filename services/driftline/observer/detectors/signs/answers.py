"""Signs in the answers to one question: they keep changing, or the agents never agree."""

from collections import Counter
from typing import TYPE_CHECKING

import msgspec

from driftline.events.policy import SystemPolicy
from driftline.observer import concerns
from driftline.observer.detector import Alarm, Alarms, Detector
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.observer.state import RunState

_OWN_ANSWERS = 3
_TEAM_ANSWERS = 5


class AnswerSigns(Detector):
    rewinds = True
    takes = concerns.SPEECH | concerns.REQUEST

    given: dict[int, list[int]] = msgspec.field(default_factory=dict)
    """By seat, its last few different answers, with the latest last."""
    revisited: bool = False
    """An agent has answered more than once."""

    def on_turn(self, step: Step, run: "RunState") -> Alarms:
        if run.exchange.begins and self.given:
            self.given, self.revisited = {}, False
        if (speech := step.reading.speech) is None or (answer := speech.answer) is None:
            return ()
        earlier = self.given.get(step.seat, [])
        self.revisited = self.revisited or bool(earlier)
        self.given[step.seat] = own = [*(each for each in earlier[-_OWN_ANSWERS:] if each != answer), answer]
        if answer in earlier or len(own) != _OWN_ANSWERS:
            return ()
        return [Alarm(f"{step.turn.agent} gave a third different answer.", "changed_answer", sign=True)]

    def on_end(self, policy: SystemPolicy, run: "RunState") -> Alarms:
        if len(self.given) < 2 or not self.revisited:
            return ()
        different = len({answer for own in self.given.values() for answer in own})
        ((_, votes),) = Counter(own[-1] for own in self.given.values()).most_common(1)
        if 2 * votes <= len(self.given):
            return [Alarm("The agents ended with no majority for any answer.", "no_agreement", sign=True)]
        if different >= _TEAM_ANSWERS:
            return [Alarm(f"The agents gave {different} different answers.", "scattered_answers", sign=True)]
        return ()
