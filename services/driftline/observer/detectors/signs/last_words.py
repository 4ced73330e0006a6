"""Signs in how a run ends: on a setback, or with words that leave the task undone."""

from typing import TYPE_CHECKING

from driftline.events.policy import SystemPolicy
from driftline.events.speech import Speech
from driftline.observer.detector import Alarm, Alarms, Detector
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.observer.state import RunState

# In a larger team, the last to speak does not speak for the run.
_FEW_SPEAKERS = 3


class LastWords(Detector):
    rewinds = True

    speech: Speech | None = None
    empty: bool = False
    """These two are of the latest turn that was not a user's."""
    setback: tuple[str, int, str, str] | None = None
    """The sign, turn, agent and tool of the latest result, if it was an error or a search in vain."""

    def on_turn(self, step: Step, run: "RunState") -> Alarms:
        if run.exchange.by_user:
            return ()
        reading, tool = step.reading, step.turn.tool
        self.speech, activity = reading.speech, reading.activity
        self.empty = activity is not None and activity.empty
        if tool is None or activity is None:
            return ()
        looked = reading.request is not None and not reading.request.deed and not reading.request.command
        if activity.failed:
            self.setback = ("ends_on_error", step.number, step.turn.agent, tool.name)
        elif activity.nothing and looked:
            self.setback = ("ends_on_nothing", step.number, step.turn.agent, tool.name)
        elif activity.result is not None:
            self.setback = None
        return ()

    def on_end(self, policy: SystemPolicy, run: "RunState") -> Alarms:
        alarms = []
        # While the run is only silent, a later call may still be running.
        if self.setback is not None and (run.phase == "ended" or run.failure.tool is None):
            name, turn, agent, tool = self.setback
            what = "failed" if name == "ends_on_error" else "found nothing"
            alarms.append(Alarm(f"{agent}'s last call, to {tool}, {what}.", name, sign=True, turn=turn))
        speech = self.speech or Speech()
        # In a conversation, a question or a refusal is part of the job, and in a team another may go on.
        alone = not run.exchange.follow_ups and len(run.seats) <= _FEW_SPEAKERS
        last = run.failure
        stalled = last.tool is not None and self.setback is None and any(last.setbacks[-1:]) and last.in_vain
        signs = (
            (self.empty, "ends_on_nothing", "ended with an empty answer"),
            (stalled, "ends_on_repeat", "ended on a call, and the last result was one that it had before"),
            (speech.gives_up and alone, "gives_up", "ended by saying that it could not do the task"),
            (speech.asks and alone, "needs_input", "ended by asking for something that it lacked"),
            (speech.promises and alone, "unkept_promise", "ended by announcing a step that it never took"),
            (speech.apologises and alone, "apologies", "ended with an apology"),
        )
        agent, turn = last.agent, last.turn
        return alarms + [
            Alarm(f"{agent} {what}.", name, sign=True, turn=turn) for holds, name, what in signs if holds
        ]
