"""AutoGen AgentChat: `termination_condition=DriftlineTermination(corridor) | your_condition`."""

import time
from collections.abc import Sequence

from autogen_agentchat.base import TerminatedException, TerminationCondition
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

from driftline.sdk.corridor import ResonanceCorridor
from driftline.sdk.decision import RunHalted
from driftline.sdk.encoding import as_text
from driftline.sdk.recorder import Call, Hook, Recorder, having_id, reply_fields
from driftline.sdk.watch import Watch

Message = BaseAgentEvent | BaseChatMessage


class DriftlineTermination(Hook, TerminationCondition):
    """A halt stops the team before its next speaker, and is the result's `stop_reason`. One for each team."""

    def __init__(self, target: ResonanceCorridor | Watch) -> None:
        super().__init__(target)
        self._recorder: Recorder | None = None
        self._started: float | None = None
        self._terminated = False

    @property
    def terminated(self) -> bool:
        return self._terminated

    async def __call__(self, messages: Sequence[Message]) -> StopMessage | None:
        if self._terminated:
            raise TerminatedException("Termination condition has already been reached")
        is_first = self._recorder is None
        recorder = self._recorder = self._recorder or self._start()
        with recorder.guard():
            if is_first and any(message.source == "user" for message in messages):
                recorder.watch.suggest_task(" ".join(message.to_text() for message in messages))
            else:
                _record(messages, recorder, self._started)
        self._started = time.monotonic()
        try:
            recorder.watch.check()
        except RunHalted as halt:
            self._terminated = True
            return StopMessage(content=str(halt), source="driftline")
        return None

    async def reset(self) -> None:
        """The team calls this whenever a run stops."""
        if self._recorder is not None:
            self._recorder.close()
        self._recorder, self._started, self._terminated = None, None, False


def _record(messages: Sequence[Message], recorder: Recorder, started: float | None) -> None:
    thought, previous = "", None
    for message in messages:
        usage = message.models_usage
        tokens = usage.prompt_tokens + usage.completion_tokens if usage else None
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
