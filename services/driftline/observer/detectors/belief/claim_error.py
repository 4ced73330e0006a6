"""How far a numeric claim is from the truth, and how fast that error grows."""

from typing import TYPE_CHECKING

import msgspec

from driftline.events.outputs import Summary
from driftline.events.policy import SystemPolicy
from driftline.observer.detector import Alarms, Detector
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.observer.state import RunState

MAX_REMEMBERED_CLAIMS = 16
# Beyond this an error is unmeasured, so that no sum of errors can overflow.
_MAX_ERROR = 1e100


class ClaimError(Detector):
    rewinds = True

    ground_truth: float | None = None
    first_values: dict[int, float] = msgspec.field(default_factory=dict)
    value: float | None = None
    error: float | None = None
    error_peak: float | None = None
    amplification_turn: int | None = None
    # Welford's running least squares of the error over turns.
    count: int = 0
    mean_turn: float = 0.0
    mean_error: float = 0.0
    turn_spread: float = 0.0
    covariation: float = 0.0

    def on_turn(self, step: Step, run: "RunState") -> Alarms:
        if step.turn.ground_truth is not None:
            self.ground_truth = step.turn.ground_truth
        if step.reading.confidence is None:
            return ()
        claim = run.trajectory.claim
        if step.reading.claim is not None:
            self.value = step.reading.claim_value
        value, self.error = self.value, None
        if value is None or claim is None:
            return ()
        truth = self.ground_truth
        if truth is None:
            truth = self.first_values.setdefault(claim, value)
            if len(self.first_values) > MAX_REMEMBERED_CLAIMS:
                del self.first_values[next(iter(self.first_values))]
        if not truth or not (error := abs((value - truth) / truth)) < _MAX_ERROR:
            return ()

        step.signals.decision_error = self.error = error
        if self.error_peak is None or error > self.error_peak:
            self.error_peak = error
            if error and self.amplification_turn is None:
                self.amplification_turn = step.number
        self.count = count = self.count + 1
        turn_offset = step.number - self.mean_turn
        self.mean_turn += turn_offset / count
        self.mean_error += (error - self.mean_error) / count
        self.turn_spread += turn_offset * (step.number - self.mean_turn)
        self.covariation += turn_offset * (error - self.mean_error)
        return ()

    def summarize(self, summary: Summary, policy: SystemPolicy, run: "RunState") -> None:
        summary.decision_error = self.error
        summary.decision_error_peak = self.error_peak
        summary.amplification_turn = self.amplification_turn
        summary.amplification_cycle = run.trajectory.cycle_of(self.amplification_turn)
        if self.turn_spread > 0:
            summary.amplification_slope = self.covariation / self.turn_spread
