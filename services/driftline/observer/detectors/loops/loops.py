"""Loops: a run that keeps doing the same thing without progress."""

from typing import TYPE_CHECKING

from driftline.observer.detector import Alarms, Detector
from driftline.observer.detectors.loops import talk_loops, tool_loops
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

    def on_turn(self, step: Step, run: "RunState") -> Alarms:
        if step.seat != self.seat:
            self.seat, self.alone = step.seat, 0
        reading, tool, alarm = step.reading, step.turn.tool, None
        # A belief is left to the closure rule: an agent that holds one is expected to repeat it.
        watched = not reading.has_belief and step.policy.loops.enabled
        activity = reading.activity
        if watched and activity is not None and (activity.empty or activity.words is not None):
            if self.talk is None:
                self.talk = TalkLoops()
            alarm = talk_loops.observe(self.talk, step, activity)
        else:
            if self.talk is not None:
                self.talk.interrupt()
            if watched and tool is not None:
                if self.tools is None:
                    self.tools = ToolLoops()
                self.alone += 1
                alarm = tool_loops.observe(self.tools, step, tool.name, self.alone)
        return () if alarm is None else [alarm]
