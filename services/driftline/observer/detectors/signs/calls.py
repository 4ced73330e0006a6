"""Signs in tool calls: setbacks too short to be a loop, and arguments that were never filled in."""

from typing import TYPE_CHECKING

from driftline.observer import concerns
from driftline.observer.detector import Alarm, Alarms, Detector
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.observer.state import RunState

_FAILURES = 4
_REPEATS = 3
_REMEMBERED = 8


class CallSigns(Detector):
    rewinds = True
    takes = concerns.CALL | concerns.REQUEST

    tried: tuple[int, ...] = ()
    """Each call with its result, from the last that worked and was new."""
    failures: int = 0
    step_id: str | None = None

    def on_turn(self, step: Step, run: "RunState") -> Alarms:
        turn, activity, request = step.turn, step.reading.activity, step.reading.request
        if run.exchange.begins:
            self.tried, self.failures = (), 0
        if turn.tool is None or activity is None or activity.call is None or run.exchange.by_user:
            return ()
        tool, signs = turn.tool.name, []
        if request is not None and request.placeholder:
            signs.append(("placeholder", f"passed {tool} a placeholder in place of a value"))

        waits = request is not None and request.waits
        key = activity.call ^ (activity.result or 0) ^ step.seat
        times = self.tried.count(key) + 1
        self.tried = (*self.tried[-_REMEMBERED:], key) if activity.failed or times > 1 else (key,)
        if activity.failed and times == 2:
            signs.append(
                ("resent_call", f"sent a failed call to {tool} again unchanged, and it failed again")
            )
        elif (
            times == _REPEATS
            and not (activity.failed or waits)
            and step.policy.loops.polling_budget(tool) is None
        ):
            signs.append(("repeated_call", f"got the same result from one call to {tool} {times} times"))

        # A program's exit code is an answer, and the calls of one step are one try.
        if not activity.failed or activity.exited:
            self.failures = 0
        elif turn.step_id is None or turn.step_id != self.step_id:
            self.failures, self.step_id = self.failures + 1, turn.step_id
            if self.failures == _FAILURES:
                signs.append(("failing_calls", f"failed {_FAILURES} calls in a row, the last to {tool}"))
        return [Alarm(f"{turn.agent} {what}.", name, sign=True) for name, what in signs] if signs else ()
