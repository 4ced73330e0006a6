"""The fold for a batch. It gives what `fold_turn` gives, in less time.

The whole fold does not fit the CPU's instruction cache, so one part runs over turns of many runs before the
next part starts.
"""

from collections.abc import Callable

from driftline.events.parsing import Arrival
from driftline.events.policy import Policy
from driftline.observer.findings import PARTS, Outputs, open_finding
from driftline.observer.fold import place_turn
from driftline.observer.state import RunState
from driftline.observer.step import Step


class Wave:
    """Only a run's order and counts are up to date before `finish`, which may be called at any time."""

    def __init__(
        self, policy: Policy, outputs: Outputs, on_bug: Callable[[Step, Exception], None] | None = None
    ) -> None:
        """With `on_bug`, a turn on which a part raises does not stop the others."""
        self._policy = policy
        self._outputs = outputs
        self._on_bug = on_bug
        self._placed: dict[str, tuple[RunState, Step]] = {}

    def fold_turn(self, state: RunState, arrival: Arrival) -> None:
        if state.run_id in self._placed:
            self.finish()
        if step := place_turn(state, arrival, self._policy, self._outputs):
            self._placed[state.run_id] = (state, step)

    def finish(self) -> None:
        placed, self._placed = list(self._placed.values()), {}
        for part in PARTS:
            for state, step in placed:
                try:
                    if alarm := part(state, step):
                        open_finding(state, alarm, step.number, step.turn.agent, self._outputs)
                except Exception as error:
                    if self._on_bug is None:
                        raise
                    self._on_bug(step, error)
