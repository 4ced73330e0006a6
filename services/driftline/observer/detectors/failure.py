"""Failure: the run stopped short, in an error, at a limit, or on a call that it never made."""

from typing import TYPE_CHECKING

from driftline.events.hashing import hash_text
from driftline.events.policy import SystemPolicy
from driftline.observer.detector import Alarm, Alarms, Detector
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.observer.state import RunState

# A run that stops on a call was not done if so many of its last few calls got nowhere.
_SETBACKS, _LAST_FEW = 3, 5
_REMEMBERED = 10


class Failure(Detector):
    kind, title = "failure", "Failure"
    help = "The run ended in an error, at a step limit, or on a call that failed or was never made."
    apart, rewinds = 0, True

    turn: int = 0
    agent: str = ""
    tool: str | None = None
    """These are of the latest turn that was not a user's."""
    written_call: bool = False
    failed: bool = False
    repeat: bool = False
    """It made an earlier call again, and got nothing new."""
    calls: tuple[int, ...] = ()
    results: tuple[int, ...] = ()
    """These two are of the latest calls that were answered."""
    setbacks: tuple[int, ...] = ()
    """For each of the last few, its turn if it failed or brought an earlier result again, else 0."""
    in_vain: bool = False
    """One of those setbacks was more than a batch's equal answers."""

    def on_turn(self, step: Step, run: "RunState") -> Alarms:
        if run.exchange.by_user:
            return ()
        tool, activity, speech = step.turn.tool, step.reading.activity, step.reading.speech
        self.turn, self.agent, self.tool = step.number, step.turn.agent, None if tool is None else tool.name
        self.written_call = (
            speech is not None and speech.written_call and step.policy.contract != "json_schema"
        )
        self.failed = activity is not None and activity.failed
        self.repeat = False
        if activity is None or activity.call is None:
            return ()
        again = activity.call in self.calls
        if activity.result is None and not activity.failed:
            self.repeat = again and step.policy.loops.polling_budget(self.tool or "") is None
            return ()
        command = step.reading.request is not None and step.reading.request.command
        result = (activity.result or 0) ^ hash_text(self.tool or "")
        stale = result in self.results and (again or not activity.confirms)
        self.in_vain = (
            (self.in_vain and any(self.setbacks)) or activity.failed or (stale and (again or command))
        )
        self.setbacks = (*self.setbacks[1 - _LAST_FEW :], step.number if activity.failed or stale else 0)
        self.results = (*self.results[1 - _REMEMBERED :], result)
        self.calls = (*self.calls[1 - _REMEMBERED :], activity.call)
        return ()

    def on_end(self, policy: SystemPolicy, run: "RunState") -> Alarms:
        turn, first = self.turn or run.latest_turn, None
        place = f"turn {turn}" if self.tool is None else f"calling {self.tool} on turn {turn}"
        if run.ending is not None:
            cause, error = run.ending
            how = "at its step limit" if cause == "step_limit" else "by an unhandled error"
            how += f" ({error})" if error and cause != "step_limit" else ""
            what = f"was stopped {how} {f'after {place}' if turn else 'before its first turn'}"
        elif self.written_call:
            what = f"ended on turn {turn} with a tool call that it wrote as text and never made"
        # A run that is only silent may be waiting, and one that ended in a loop has its finding.
        elif run.phase != "ended" or self.tool is None or turn != run.latest_turn or _loops_on(run, turn):
            return ()
        elif self.failed:
            what = f"ended with no answer when its call to {self.tool} failed on turn {turn}"
        elif self.repeat:
            what = (
                f"ended with no answer on turn {turn}, by sending {self.tool} a call that it had made before"
            )
        elif (
            self.in_vain
            and self.setbacks[-1]
            and len(turns := list(filter(None, self.setbacks))) >= _SETBACKS
        ):
            first = turns[0]
            what = (
                f"ended with no answer after {len(turns)} calls that failed or brought nothing new, "
                f"the last to {self.tool}, over turns {first} to {turn}"
            )
        else:
            return ()
        agent = self.agent or run.latest_agent or None
        return [
            Alarm(f"{agent or 'The run'} {what}.", first_turn=first, tool=self.tool, turn=turn, agent=agent)
        ]


def _loops_on(run: "RunState", turn: int) -> bool:
    return any(each.kind == "loop" and run.last_turns.get(each.id) == turn for each in run.findings)
