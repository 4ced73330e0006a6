"""Any LangGraph graph, unchanged: `graph.invoke(inputs, {"callbacks": [DriftlineCallback(corridor)]})`."""

import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.outputs import LLMResult
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.types import Command

from driftline.sdk.corridor import ResonanceCorridor
from driftline.sdk.decision import RunHalted
from driftline.sdk.encoding import as_text
from driftline.sdk.langgraph.messages import latest_request, read_reply, read_result
from driftline.sdk.recorder import Call, Hook, Recorder, having_id, reply_fields
from driftline.sdk.watch import Watch

_MAX_PAUSED_CALLS = 1000


class _Place(NamedTuple):
    """Where in a graph a model was called."""

    graph: str
    step: int


@dataclass
class _Invocation:
    recorder: Recorder
    root: UUID
    open: set[UUID] = field(default_factory=set)
    interrupted: bool = False


@dataclass
class _Part:
    """A chain, model call or tool call that has started."""

    invocation: _Invocation
    metadata: Mapping[str, Any]
    started: float = field(default_factory=time.monotonic)
    call: Call | None = None
    structured: bool = False

    @property
    def agent(self) -> object:
        # In a prebuilt agent the node is only "model" or "tools".
        return self.metadata.get("lc_agent_name") or self.metadata.get("langgraph_node")

    @property
    def place(self) -> _Place:
        graph = str(self.metadata.get("langgraph_checkpoint_ns", "")).rpartition("|")[0]
        return _Place(graph, self.metadata.get("langgraph_step", 0))


class DriftlineCallback(Hook, BaseCallbackHandler):
    """A halt reaches the caller as RunHalted, in place of the next model call."""

    # Without this LangChain only logs the halt. Every other error is caught here first.
    raise_error = True
    run_inline = True

    def __init__(self, target: ResonanceCorridor | Watch) -> None:
        super().__init__(target)
        self._parts: dict[UUID, _Part] = {}
        self._paused: deque[Call] = deque(maxlen=_MAX_PAUSED_CALLS)
        """Calls that await approval. They become turns when they run, after the resume."""

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **details: Any) -> None:
        self._enter(run_id, details)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **details: Any) -> None:
        if part := self._parts.get(run_id):
            with part.invocation.recorder.guard():
                _read_node_output(outputs, part.invocation.recorder)
        self._leave(run_id)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        if (part := self._parts.get(run_id)) and isinstance(error, GraphInterrupt):
            part.invocation.interrupted = True
        self._leave(run_id, error)

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **details: Any
    ) -> None:
        part = self._enter(run_id, details)
        recorder = part.invocation.recorder
        with recorder.guard():
            part.structured = "ls_structured_output_format" in (details.get("options") or {})
            recorder.watch.suggest_task(latest_request(messages[0]))
            prompts = [each.content for each in messages[0] if not isinstance(each, AIMessage | ToolMessage)]
            recorder.given(prompts, (each.content for each in messages[0]))
            _complete_from(messages[0], recorder)
            here = part.place
            recorder.settle(lambda call: _was_passed_over(call, here))
        self._check(run_id, recorder)

    def on_llm_start(self, serialized: Any, prompts: list[str], *, run_id: UUID, **details: Any) -> None:
        self._check(run_id, self._enter(run_id, details).invocation.recorder)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **details: Any) -> None:
        if part := self._parts.get(run_id):
            with part.invocation.recorder.guard():
                _record_reply(response, part)
        self._leave(run_id)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        self._leave(run_id, error)

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **details: Any) -> None:
        part = self._enter(run_id, details)
        with part.invocation.recorder.guard():
            ran = Call(details.get("tool_call_id"), serialized["name"], details.get("inputs") or input_str)
            if paused := next(filter(having_id(ran.id), list(self._paused)), None):
                self._paused.remove(paused)
                ran.fields = paused.fields
            matches = having_id(ran.id) if ran.id else lambda call: call.name == ran.name
            part.call = part.invocation.recorder.begin(part.agent, ran, matches)

    def on_tool_end(self, output: Any, *, run_id: UUID, **details: Any) -> None:
        if part := self._parts.get(run_id):
            with part.invocation.recorder.guard():
                _record_tool(part, *_read_output(output))
        self._leave(run_id)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        # An interrupt, or a jump to another agent, travels as an exception but is no failure.
        if (part := self._parts.get(run_id)) and not isinstance(error, GraphBubbleUp | RunHalted):
            with part.invocation.recorder.guard():
                _record_tool(part, None, error)
        self._leave(run_id)

    def on_retriever_start(self, serialized: Any, query: str, *, run_id: UUID, **details: Any) -> None:
        self._enter(run_id, details)

    def on_retriever_end(self, documents: Any, *, run_id: UUID, **details: Any) -> None:
        self._leave(run_id)

    def on_retriever_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        self._leave(run_id)

    def _check(self, run_id: UUID, recorder: Recorder) -> None:
        try:
            recorder.watch.check()
        except RunHalted:
            self._leave(run_id)
            raise

    def _enter(self, run_id: UUID, details: Mapping[str, Any]) -> _Part:
        parent = self._parts.get(details.get("parent_run_id") or run_id)
        invocation = parent.invocation if parent else _Invocation(self._start(), run_id)
        invocation.open.add(run_id)
        part = self._parts[run_id] = _Part(invocation, details.get("metadata") or {})
        return part

    def _leave(self, run_id: UUID, error: BaseException | None = None) -> None:
        if (part := self._parts.pop(run_id, None)) is None:
            return
        invocation = part.invocation
        invocation.open.discard(run_id)
        if run_id == invocation.root:
            for cancelled in list(invocation.open):
                self._parts.pop(cancelled, None)
            if invocation.interrupted:
                self._paused.extend(invocation.recorder.take_paused())
            invocation.recorder.close(error)


def _was_passed_over(call: Call, here: _Place) -> bool:
    asked = call.origin
    return isinstance(asked, _Place) and asked.graph == here.graph and asked.step < here.step


def _read_node_output(output: object, recorder: Recorder) -> None:
    for each in output if isinstance(output, list) else [output]:
        update = each.update if isinstance(each, Command) else each
        if isinstance(update, dict) and isinstance(messages := update.get("messages"), list) and messages:
            if update.get("structured_response") is not None and isinstance(messages[-1], ToolMessage):
                recorder.answer(having_id(messages[-1].tool_call_id))
            _complete_from(messages, recorder)


def _complete_from(messages: list[Any], recorder: Recorder) -> None:
    """A call that was invalid, or that a node ran by hand, shows only as the message that answers it."""
    start = len(messages)
    while start and isinstance(messages[start - 1], ToolMessage):
        start -= 1
    for message in messages[start:]:
        recorder.result(having_id(message.tool_call_id), *read_result(message))


def _record_reply(response: LLMResult, part: _Part) -> None:
    generation, model = response.generations[0][0], part.metadata.get("ls_model_name")
    message = getattr(generation, "message", None)
    if isinstance(message, AIMessage):
        fields, calls = read_reply(message, model)
    else:
        fields, calls = reply_fields(generation.text, None, model), []
    # Structured output may travel as a tool call, but it is the agent's answer.
    if part.structured and calls:
        fields["output"], calls = as_text(calls[0].arguments), []
    for call in calls:
        call.origin = part.place
    part.invocation.recorder.reply(part.agent, fields, calls, part.started)


def _read_output(output: Any) -> tuple[object, object]:
    if isinstance(output, Command):
        messages = output.update.get("messages") if isinstance(output.update, dict) else None
        output = messages[-1] if isinstance(messages, list) and messages else output.update
    return read_result(output) if isinstance(output, ToolMessage) else (output, None)


def _record_tool(part: _Part, result: object, error: object) -> None:
    part.invocation.recorder.result(lambda call: call is part.call, result, error)
