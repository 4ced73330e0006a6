"""Loops: a run that keeps doing the same thing without progress."""

from typing import TYPE_CHECKING

from driftline.events.activity import Activity
from driftline.observer.detector import Alarm, Alarms, Detector
from driftline.observer.detectors.loops import talk_loops, tool_loops
from driftline.observer.detectors.loops.hand_backs import HandBacks
from driftline.observer.detectors.loops.talk_loops import TalkLoops
from driftline.observer.detectors.loops.tool_loops import ToolLoops
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.observer.state import RunState


class LoopState(Detector):
    kind, title, severity = "loop", "Loop", "critical"
    help = "The run repeats the same calls, errors or messages, and makes no progress."
    apart, rewinds = 8, True

    tools: ToolLoops | None = None
    talk: TalkLoops | None = None
    seat: int = 0
    alone: int = 0
    """The calls that the agent in that seat has made since any other spoke."""
    hand_backs: HandBacks | None = None
    asked_again: int = 0
    """How many of the user's messages in a row had no new word."""

    def on_turn(self, step: Step, run: "RunState") -> Alarms:
        before = self.seat
        if step.seat != before:
            self.seat, self.alone = step.seat, 0
        reading, tool, alarm = step.reading, step.turn.tool, None
        # A belief is left to the closure rule: an agent that holds one is expected to repeat it.
        if reading.has_belief or not step.policy.loops.enabled:
            self._interrupt_talk()
            return ()
        activity, speech = reading.activity, reading.speech
        if activity is not None and (activity.empty or activity.words is not None):
            alarm = self._on_message(step, activity, before, run.exchange.begins)
        else:
            self._interrupt_talk()
            if tool is not None:
                alarm = self._on_call(step, tool.name, run.exchange.begins)
        if alarm is None and speech is not None and speech.degenerate:
            what = f"repeated one word or passage over and over in its output on turn {step.number}"
            alarm = Alarm(f"{step.turn.agent} {what}.")
        return () if alarm is None else [alarm]

    def _interrupt_talk(self) -> None:
        if self.talk is not None:
            self.talk.interrupt()

    def _on_message(self, step: Step, activity: Activity, before: int, asks: bool) -> Alarm | None:
        if self.talk is None:
            self.talk = TalkLoops()
        alarm = talk_loops.observe(self.talk, step, activity)
        if activity.empty:
            return alarm
        if (speech := step.reading.speech) is None or not speech.hands_over:
            self.hand_backs = None
        part = self.talk.parts.get(step.seat)
        if asks:
            # A person may ask for the same thing a few times. What goes on asking is a script.
            self.asked_again = 0 if part is None or part.rewordings else self.asked_again + 1
            if self.asked_again <= step.policy.loops.repeats:
                self._take_new_question(None)
        elif part is None and before != step.seat:
            self._take_new_question(before)
        if self.tools is not None and (caller := self.tools.callers.get(step.seat)) is not None:
            caller.answered = True
        return alarm

    def _on_call(self, step: Step, tool: str, asked: bool) -> Alarm | None:
        if self.tools is None:
            self.tools = ToolLoops()
        if asked:
            self._take_new_question(None)
        self.alone += 1
        alarm = tool_loops.observe(self.tools, step, tool, self.alone)
        request, activity = step.reading.request, step.reading.activity
        if request is None or not request.hands_over or activity is None or activity.lengthy:
            self.hand_backs = None
            return alarm
        if self.hand_backs is None:
            self.hand_backs = HandBacks(step.number)
        return self.hand_backs.add(step, tool) or alarm

    def _take_new_question(self, asked: int | None) -> None:
        """An agent that has answered may look the same things up again. A user's question is for all."""
        if self.tools is not None:
            for seat, caller in self.tools.callers.items():
                if caller.answered and asked in (None, seat):
                    self.tools.start_afresh(seat, by_user=asked is None)
