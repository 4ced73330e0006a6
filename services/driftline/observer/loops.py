"""Loops: a run that keeps doing the same thing without progress."""

import msgspec

from driftline.observer.step import Alarm, Step


class LoopState(msgspec.Struct, omit_defaults=True, gc=False):
    pass


def observe(state: LoopState, step: Step) -> Alarm | None:
    """Called on every turn."""
    return None
