"""What a detector is, and what it says."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar, Self

import msgspec

from driftline.events.controls import Control
from driftline.events.outputs import Severity, Summary
from driftline.events.policy import SystemPolicy
from driftline.observer import concerns
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.observer.state import RunState


class Alarm(msgspec.Struct, gc=False):
    """A detector's word that its condition holds. It says so on every such turn, and gives one finding."""

    message: str | Callable[[], str]
    """One sentence. As a function, it is worded only if the incident is new."""
    name: str | None = None
    """Incidents of different names are never one."""
    first_turn: int | None = None
    """Where its evidence begins, if before this turn."""
    tool: str | None = None
    severity: Severity | None = None
    """If not the detector's own."""
    sign: bool = False
    """It marks the turn under its name, and is no finding."""
    turn: int | None = None
    agent: str | None = None
    """These two are the latest turn's, unless they are given."""


Alarms = Sequence[Alarm]


class Detector(msgspec.Struct, omit_defaults=True, gc=False):
    """Its fields are its state for one run: capped, each with a default, and never renamed."""

    kind: ClassVar[str] = ""
    """Of its findings. One that only measures, or gives signs, has none."""
    title: ClassVar[str] = ""
    help: ClassVar[str] = ""
    severity: ClassVar[Severity] = "warning"
    apart: ClassVar[int] = 20
    """An alarm is a new incident after this many turns that were part of none."""
    rewinds: ClassVar[bool] = False
    """Whether the SDK's rewind takes it back to the checkpoint."""
    takes: ClassVar[int] = concerns.ANY
    """The fold may skip a turn with none of these concerns, so `on_turn` must do nothing on such a turn."""

    def on_turn(self, step: Step, run: "RunState") -> Alarms:
        """It may read what the detectors above it left in `run` and `step.signals`."""
        return ()

    def on_control(self, control: Control, policy: SystemPolicy, run: "RunState") -> Alarms:
        return ()

    def on_end(self, policy: SystemPolicy, run: "RunState") -> Alarms:
        """The run has ended, or `run.phase` is idle: silent, or at its file's end. It may yet resume."""
        return ()

    def summarize(self, summary: Summary, policy: SystemPolicy, run: "RunState") -> None:
        return None

    def rewound(self, then: Self) -> Self:
        return then if self.rewinds else self
