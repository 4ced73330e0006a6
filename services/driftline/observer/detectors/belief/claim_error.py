"""How far a numeric claim is from the truth, and how fast that error grows."""

import msgspec

from driftline.events.outputs import Summary
from driftline.observer.step import Step

MAX_REMEMBERED_CLAIMS = 16
# Beyond this an error is unmeasured, so that no sum of errors can overflow.
_MAX_ERROR = 1e100


class ClaimError(msgspec.Struct, omit_defaults=True, gc=False):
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


def observe(state: ClaimError, step: Step, claim: int | None) -> None:
    if step.reading.claim is not None:
        state.value = step.reading.claim_value
    value, state.error = state.value, None
    if value is None or claim is None:
        return
    truth = state.ground_truth
    if truth is None:
        truth = state.first_values.setdefault(claim, value)
        if len(state.first_values) > MAX_REMEMBERED_CLAIMS:
            del state.first_values[next(iter(state.first_values))]
    if not truth or not (error := abs((value - truth) / truth)) < _MAX_ERROR:
        return

    step.signals.decision_error = state.error = error
    if state.error_peak is None or error > state.error_peak:
        state.error_peak = error
        if error and state.amplification_turn is None:
            state.amplification_turn = step.number
    state.count = count = state.count + 1
    turn_offset = step.number - state.mean_turn
    state.mean_turn += turn_offset / count
    state.mean_error += (error - state.mean_error) / count
    state.turn_spread += turn_offset * (step.number - state.mean_turn)
    state.covariation += turn_offset * (error - state.mean_error)


def summarize(state: ClaimError, summary: Summary) -> None:
    summary.decision_error = state.error
    summary.decision_error_peak = state.error_peak
    summary.amplification_turn = state.amplification_turn
    if state.turn_spread > 0:
        summary.amplification_slope = state.covariation / state.turn_spread
