"""Hangs: a tool call that began and has not ended. The processor keeps the time, and says so in the log."""

from typing import TYPE_CHECKING

import msgspec

from driftline.events.controls import Control, Overdue
from driftline.events.hashing import hash_text
from driftline.events.policy import SystemPolicy
from driftline.events.turn import ToolCall
from driftline.observer import concerns
from driftline.observer.detector import Alarm, Alarms, Detector
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.observer.state import RunState

MAX_CALLS = 32


class OpenCall(msgspec.Struct, array_like=True, gc=False):
    arrival: int
    """The record that began it."""
    agent: str
    tool: str
    since: int
    """The record from which its time counts."""
    id: int | None = None
    seats: int = 0
    """How many agents the run had by then."""


class Hang(Detector):
    kind, title = "hang", "Hang"
    help = "A tool call began and has not ended."
    apart = 0
    takes = concerns.CALL | concerns.OPEN_CALL

    started: list[OpenCall] = msgspec.field(default_factory=list)
    overtaking: list[int] = msgspec.field(default_factory=list)
    """The ids of calls that ended before word came of their start."""
    reported: dict[int, int] = msgspec.field(default_factory=dict)
    """By a call's arrival, the turn of its finding."""

    def begin(self, agent: str, tool: ToolCall, run: "RunState") -> None:
        call_id, arrival = None if tool.id is None else hash_text(tool.id), run.order.arrivals
        if call_id is not None and call_id in self.overtaking:
            self.overtaking.remove(call_id)
        elif call_id is None or all(call.id != call_id for call in self.started):
            self.started.append(OpenCall(arrival, agent, tool.name, arrival, call_id, len(run.seats)))
            del self.started[:-MAX_CALLS]

    def unreported(self, run: "RunState") -> list[OpenCall]:
        if run.phase == "ended" or run.backfill:
            return []
        window = run.order.span_window
        # A span shows no start of a delegate or of a retry, so any further one may be this call's progress.
        requests = [OpenCall(*each, run.order.arrivals) for each in window.open_calls] if window else []
        return [call for call in self.started + requests if call.arrival not in self.reported]

    def on_turn(self, step: Step, run: "RunState") -> Alarms:
        agent, tool = step.turn.agent, step.turn.tool
        call_id = None if tool is None or tool.id is None else hash_text(tool.id)
        if self.started and tool is None:
            # An agent that speaks again is not waiting: its call was refused, or its end went unreported.
            self.started = [call for call in self.started if call.agent != agent]
        elif tool is not None and (ended := self._ended_by(agent, tool.name, call_id)) is not None:
            self.started.remove(ended)
        elif call_id is not None:
            self.overtaking = [*self.overtaking[-7:], call_id]
        for call in self.started:
            # An agent that is new since the call began is its delegate, and still at work.
            if step.seat >= call.seats and agent != call.agent:
                call.since = run.order.arrivals
        return ()

    def on_control(self, control: Control, policy: SystemPolicy, run: "RunState") -> Alarms:
        if not isinstance(control, Overdue):
            return ()
        overdue = [call for call in self.unreported(run) if call.since <= control.arrivals]
        number = run.order.position + 1
        self.reported = dict(
            [*self.reported.items(), *((call.arrival, number) for call in overdue)][-MAX_CALLS:]
        )
        waited = _duration(policy.hang.after_s)
        return [
            Alarm(
                f"{call.agent} called {call.tool} on turn {number}, and had no answer after {waited}.",
                tool=call.tool,
                turn=number,
                agent=call.agent,
            )
            for call in overdue
        ]

    def on_end(self, policy: SystemPolicy, run: "RunState") -> Alarms:
        if run.phase == "ended" and self.started:
            hung = {call.arrival for call in self.started}
            self.reported = {arrival: turn for arrival, turn in self.reported.items() if arrival not in hung}
            self.started = []
        return ()

    def withdraw_answered(self, run: "RunState") -> None:
        """A tool that answers was only slow."""
        window = run.order.span_window
        nodes = window.gone + window.waiting if window else []
        unanswered = {call.arrival for call in self.started} | {
            node.count for node in nodes if not node.answered
        }
        turns = set(self.reported.values())
        self.reported = {arrival: turn for arrival, turn in self.reported.items() if arrival in unanswered}
        answered = turns - set(self.reported.values())
        for finding in [each for each in run.findings if each.kind == self.kind and each.turn in answered]:
            run.withdraw(finding)

    def _ended_by(self, agent: str, tool: str, call_id: int | None) -> OpenCall | None:
        fitting = [
            call
            for call in self.started
            if (call.tool == tool if None in (call.id, call_id) else call.id == call_id)
        ]
        return min(fitting, key=lambda call: call.agent != agent, default=None)


def _duration(seconds: float) -> str:
    return f"{seconds / 60:g} minutes" if seconds >= 120 and seconds % 60 == 0 else f"{seconds:g} s"
