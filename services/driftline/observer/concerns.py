"""What a turn may concern, as bits. The fold calls a detector only on the turns that it `takes`."""

from typing import TYPE_CHECKING

from driftline.observer.reading.words import USERS
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.observer.state import RunState

# Plain integers, because each operation on an enum.Flag costs more than the call that it would save.
ANY = 1 << 0
CALL = 1 << 1
OPEN_CALL = 1 << 2
"""An earlier call has not ended, or has failed and was not made good."""
REQUEST = 1 << 3
"""It is a user's or brings a task, so an exchange may begin; or it follows such a turn."""
SPEECH = 1 << 4
CONFIDENCE = 1 << 5
TIME = 1 << 6
COST = 1 << 7
INTERACTION = 1 << 8
OPTED_IN = 1 << 9
"""Its policy `opts_in` to a detector that is otherwise off."""
SOURCED = 1 << 10
"""It is the first, or all that the model was given before it is known."""


def concerns_of(step: Step, run: "RunState") -> int:
    turn, reading, found = step.turn, step.reading, ANY
    if turn.tool is not None:
        found |= CALL
    if run.hang.started or run.false_success.setbacks:
        found |= OPEN_CALL
    if reading.task is not None or turn.agent in USERS or run.exchange.begins or run.exchange.by_user:
        found |= REQUEST
    if reading.speech is not None:
        found |= SPEECH
    if reading.confidence is not None:
        found |= CONFIDENCE
    if turn.timestamp is not None or turn.latency_s is not None:
        found |= TIME
    if turn.tokens is not None or turn.cost_usd is not None:
        found |= COST
    if turn.interaction is not None:
        found |= INTERACTION
    if step.policy.opts_in:
        found |= OPTED_IN
    if step.number == 1 or run.unsourced.measured:
        found |= SOURCED
    return found
