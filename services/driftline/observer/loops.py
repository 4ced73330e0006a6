"""Loops: a run that keeps doing the same thing without progress."""

import msgspec

from driftline.observer.step import Alarm, Step


class LoopState(msgspec.Struct, omit_defaults=True, gc=False):
    calls: list[int] = msgspec.field(default_factory=list)


def observe(state: LoopState, step: Step) -> Alarm | None:
    """Called on every turn."""
    activity, tool = step.reading.activity, step.turn.tool
    if activity is None or tool is None or activity.call is None or step.reading.has_belief:
        return None
    if not step.policy.loops.enabled or tool.name in step.policy.loops.polling_tools:
        return None
    calls = state.calls
    calls.append(activity.call ^ (activity.result or 0))
    del calls[:-20]
    for period in range(1, 6):
        if calls[-4 * period :] == calls[-period:] * 4:
            message = f"A cycle of {period} tool calls ran 4 times with the same arguments and results."
            return Alarm("loop", "critical", message)
    return None
