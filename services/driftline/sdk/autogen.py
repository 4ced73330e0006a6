"""AutoGen AgentChat: `termination_condition=DriftlineTermination(corridor) | your_condition`."""

import time
from collections.abc import AsyncIterator, Sequence
from typing import Any

from autogen_agentchat.base import TaskResult, Team, TerminatedException, TerminationCondition
from autogen_agentchat.messages import (
    BaseAgentEvent,
    BaseChatMessage,
    HandoffMessage,
    StopMessage,
    ThoughtEvent,
    ToolCallExecutionEvent,
    ToolCallRequestEvent,
    ToolCallSummaryMessage,
)

from driftline.events.turn import REDACTED
from driftline.sdk.corridor import ResonanceCorridor
from driftline.sdk.decision import RunHalted
from driftline.sdk.encoding import as_text
from driftline.sdk.events import STEP_LIMIT, Ending, ending_of
from driftline.sdk.recorder import Call, Hook, Recorder, having_id, reply_fields, short_name, usage
from driftline.sdk.watch import Watch

Message = BaseAgentEvent | BaseChatMessage


class DriftlineTermination(Hook, TerminationCondition):
    """A halt stops the team before its next speaker, and is the result's `stop_reason`. One for each team."""

    def __init__(self, target: ResonanceCorridor | Watch) -> None:
        super().__init__(target)
        self._recorder: Recorder | None = None
        self._started: float | None = None
        self._terminated = False
        self._recorded: set[str] | None = None
        """While `run_stream` runs: the ids of the requests whose calls have become turns."""

    async def run(self, team: Team, **options: Any) -> TaskResult:
        """`team.run`, seeing also what no condition can: a crash, the limit of turns, and a tool's start."""
        *_, result = [each async for each in self.run_stream(team, **options)]
        assert isinstance(result, TaskResult)
        return result

    async def run_stream(self, team: Team, **options: Any) -> AsyncIterator[Message | TaskResult]:
        """The same for `team.run_stream`."""
        recorder = self._recorder = self._start()
        self._recorded, ending = set(), None
        try:
            async for each in team.run_stream(**options):
                with recorder.guard():
                    if isinstance(each, ToolCallRequestEvent) and each.id not in self._recorded:
                        for call in each.content:
                            name = short_name(call.name, "tool")
                            recorder.watch.call_started(short_name(each.source), name, call.id)
                    elif isinstance(each, TaskResult) and self._ran_out(team, each):
                        ending = STEP_LIMIT
                yield each
        except Exception as error:
            ending = _crash(error)
            raise
        finally:
            self._recorded = None
            recorder.close(ending=ending)
            self._recorder = None
            await self.reset()

    def _ran_out(self, team: Team, result: TaskResult) -> bool:
        """A team with no other condition is meant to end at `max_turns`."""
        has_another = getattr(team, "_termination_condition", self) is not self
        return has_another and (result.stop_reason or "").startswith("Maximum number of turns")

    @property
    def terminated(self) -> bool:
        return self._terminated

    async def __call__(self, messages: Sequence[Message]) -> StopMessage | None:
        if self._terminated:
            raise TerminatedException("Termination condition has already been reached")
        is_first = self._started is None
        recorder = self._recorder = self._recorder or self._start()
        with recorder.guard():
            recorder.given([REDACTED])  # No condition sees an agent's system message.
            if is_first and any(message.source == "user" for message in messages):
                recorder.watch.suggest_task(" ".join(message.to_text() for message in messages))
            else:
                _record(messages, recorder, self._started)
            if self._recorded is not None:
                self._recorded.update(each.id for each in messages if isinstance(each, ToolCallRequestEvent))
        self._started = time.monotonic()
        try:
            await recorder.check()
        except RunHalted as halt:
            self._terminated = True
            return StopMessage(content=str(halt), source="driftline")
        return None

    async def reset(self) -> None:
        """The team calls this whenever a run stops."""
        if self._recorder is not None and self._recorded is None:
            self._recorder.close()
            self._recorder = None
        self._started, self._terminated = None, False


def _crash(error: Exception) -> Ending | None:
    """A team raises its agent's exception again as a RuntimeError, whose message starts with the type."""
    name = str(error).partition(":")[0]
    return (
        {"how": "error", "error": name}
        if type(error) is RuntimeError and name.isidentifier()
        else ending_of(error)
    )


def _record(messages: Sequence[Message], recorder: Recorder, started: float | None) -> None:
    thought, previous = "", None
    for message in messages:
        used = message.models_usage
        tokens = usage(used.prompt_tokens, used.completion_tokens) if used else None
        if isinstance(message, ThoughtEvent):
            thought = message.content
        elif isinstance(message, ToolCallRequestEvent):
            calls = [Call(call.id, call.name, call.arguments) for call in message.content]
            recorder.reply(message.source, reply_fields(thought, tokens, None), calls, started)
            thought = ""
        elif isinstance(message, ToolCallExecutionEvent):
            for each in message.content:
                recorder.result(
                    having_id(each.call_id), each.content, each.content if each.is_error else None
                )
        elif isinstance(message, BaseChatMessage) and not _repeats_tool_results(message, previous):
            content = getattr(message, "content", None)
            text = message.to_text() if content is None or isinstance(content, list) else as_text(content)
            recorder.record(message.source, reply_fields(text, tokens, None), started)
        previous = message
    recorder.settle(lambda _: True)


def _repeats_tool_results(message: Message, previous: Message | None) -> bool:
    return isinstance(message, ToolCallSummaryMessage | HandoffMessage) and isinstance(
        previous, ToolCallExecutionEvent
    )
