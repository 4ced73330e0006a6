"""Loops: a run that keeps doing the same thing without progress."""

import msgspec

from driftline.observer.detectors.loops import talk_loops, tool_loops
from driftline.observer.detectors.loops.talk_loops import TalkLoops
from driftline.observer.detectors.loops.tool_loops import ToolLoops
from driftline.observer.step import Alarm, Step


class LoopState(msgspec.Struct, omit_defaults=True, gc=False):
    tools: ToolLoops | None = None
    talk: TalkLoops | None = None
    seat: int = 0
    alone: int = 0
    """The calls that the agent in that seat has made since any other spoke."""


def observe(state: LoopState, step: Step) -> Alarm | None:
    """Called on every turn."""
    if step.seat != state.seat:
        state.seat, state.alone = step.seat, 0
    reading, tool, message = step.reading, step.turn.tool, None
    # A belief is left to the closure rule: an agent that holds one is expected to repeat it.
    watched = not reading.has_belief and step.policy.loops.enabled
    activity = reading.activity
    if watched and activity is not None and (activity.empty or activity.words is not None):
        if state.talk is None:
            state.talk = TalkLoops()
        message = talk_loops.observe(state.talk, step, activity)
    else:
        if state.talk is not None:
            state.talk.interrupt()
        if watched and tool is not None:
            if state.tools is None:
                state.tools = ToolLoops()
            state.alone += 1
            message = tool_loops.observe(state.tools, step, tool.name, state.alone)
    return None if message is None else Alarm("loop", "critical", message)
