"""The calibration anchor."""

import msgspec

from driftline.events.controls import Judgement
from driftline.events.outputs import Summary
from driftline.events.policy import SystemPolicy
from driftline.observer.step import Step


class AnchorState(msgspec.Struct, omit_defaults=True, gc=False):
    pass


def observe(state: AnchorState, step: Step) -> None:
    """Called on every turn, after the contract and the corridor have filled in their signals."""


def note_judgement(state: AnchorState, judgement: Judgement) -> None:
    """It may come long after its turn, out of order or twice."""


def summarize(state: AnchorState, policy: SystemPolicy, summary: Summary) -> None:
    pass
