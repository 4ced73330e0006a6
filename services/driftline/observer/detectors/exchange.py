"""Tells the detectors below it where a user's next request begins."""

from typing import TYPE_CHECKING

from driftline.observer import concerns
from driftline.observer.detector import Alarms, Detector
from driftline.observer.reading.words import USERS
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.observer.state import RunState


class Exchange(Detector):
    rewinds = True
    takes = concerns.REQUEST

    task: int | None = None
    by_user: bool = False
    """The latest turn is a user's."""
    begins: bool = False
    """It is a user's message, or it brings another task."""
    follow_ups: int = 0
    """How many of those came after the run's first turn."""

    def on_turn(self, step: Step, run: "RunState") -> Alarms:
        self.by_user = step.turn.agent in USERS
        self.begins = self.by_user and step.turn.tool is None
        if (task := step.reading.task) is not None:
            self.begins = self.begins or self.task not in (None, task)
            self.task = task
        if self.begins and step.number > 1:
            self.follow_ups += 1
        return ()
