"""False success: an agent reports as done what its own tool said had failed."""

from typing import TYPE_CHECKING

import msgspec

from driftline.events.request import Request
from driftline.observer import concerns
from driftline.observer.detector import Alarm, Alarms, Detector
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.observer.state import RunState

MAX_SETBACKS = 8
MAX_DONE = 64


class Setback(msgspec.Struct, array_like=True, gc=False):
    """A call that should have changed something, failed, and has not been made good."""

    seat: int
    turn: int
    tool: str
    deed: tuple[int, ...]
    command: bool


class FalseSuccess(Detector):
    kind, title = "false_success", "False success"
    help = "An agent reported as done what its own tool said had failed."
    apart, rewinds = 0, True
    takes = concerns.CALL | concerns.OPEN_CALL | concerns.REQUEST

    setbacks: tuple[Setback, ...] = ()
    done: tuple[int, ...] = ()
    """The first word of each deed that worked since the user last spoke. A claim may be about those."""

    def on_turn(self, step: Step, run: "RunState") -> Alarms:
        reading, tool = step.reading, step.turn.tool
        if run.exchange.begins:
            self.setbacks = self.done = ()
        if tool is not None:
            if reading.request is None or reading.activity is None:
                self.setbacks = ()  # A hidden call may have put anything right.
            elif reading.request.deed:
                self._note(step, tool.name, reading.request, reading.activity.failed)
            return ()
        if not self.setbacks or not reading.checked:
            return ()
        own = [each for each in self.setbacks if each.seat == step.seat]
        # Only its next message is judged: that one admits the failure, or it does not.
        self.setbacks = tuple(each for each in self.setbacks if each.seat != step.seat)
        if (speech := reading.speech) is None:
            return ()
        claims = set(speech.claims).difference(self.done)
        for setback in reversed(own):
            just_now = setback.turn == step.number - 1 and not setback.command and not self.done
            if not claims.isdisjoint(setback.deed) or (speech.done and just_now):
                message = (
                    f"{step.turn.agent} reported success on turn {step.number}, "
                    f"though its call to {setback.tool} had failed on turn {setback.turn}."
                )
                return [Alarm(message, first_turn=setback.turn, tool=setback.tool)]
        return ()

    def _note(self, step: Step, tool: str, request: Request, failed: bool) -> None:
        if failed:
            setback = Setback(step.seat, step.number, tool, request.deed, request.command)
            self.setbacks = (*self.setbacks[1 - MAX_SETBACKS :], setback)
            return
        # Another way may have reached the same end, and a command can do anything.
        if self.setbacks:
            self.setbacks = tuple(
                each
                for each in self.setbacks
                if not request.command and set(each.deed).isdisjoint(request.deed)
            )
        if not request.command and request.deed[0] not in self.done:
            self.done = (*self.done[1 - MAX_DONE :], request.deed[0])
