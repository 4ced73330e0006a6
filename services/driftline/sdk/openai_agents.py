"""The OpenAI Agents SDK: `Runner.run(agent, task, hooks=DriftlineHooks(corridor))`."""

import time
import weakref
from dataclasses import dataclass, field
from typing import Any

from agents import Agent, ItemHelpers, ModelResponse, RunContextWrapper, RunHooks, Tool, TResponseInputItem
from agents.tool import default_tool_error_function

from driftline.sdk.corridor import ResonanceCorridor
from driftline.sdk.decision import RunHalted
from driftline.sdk.recorder import Call, Hook, Recorder, having_id, reply_fields
from driftline.sdk.watch import Watch


@dataclass
class _Run:
    recorder: Recorder
    open_agents: int = 0
    """More than one while an agent is being used as a tool."""
    started: dict[int, float] = field(default_factory=dict)
    """When each context's model was called."""


class DriftlineHooks(Hook, RunHooks[Any]):
    """A halt reaches the caller as RunHalted, in place of the next model call."""

    def __init__(self, target: ResonanceCorridor | Watch) -> None:
        super().__init__(target)
        self._runs: dict[int, _Run] = {}

    async def on_agent_start(self, context: RunContextWrapper[Any], agent: Agent[Any]) -> None:
        self._run(context).open_agents += 1

    async def on_llm_start(
        self,
        context: RunContextWrapper[Any],
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[TResponseInputItem],
    ) -> None:
        run = self._run(context)
        with run.recorder.guard():
            run.recorder.watch.suggest_task(_task(input_items))
            run.recorder.settle(lambda call: call.origin == id(context))
        try:
            run.recorder.watch.check()
        except RunHalted:
            self._leave(context)
            raise
        run.started[id(context)] = time.monotonic()

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        run = self._run(context)
        with run.recorder.guard():
            texts = [text for item in response.output if (text := ItemHelpers.extract_text(item))]
            calls = [_call(item, id(context)) for item in response.output if item.type.endswith("_call")]
            model = agent.model if isinstance(agent.model, str) else getattr(agent.model, "model", None)
            fields = reply_fields("".join(texts), response.usage.total_tokens, model)
            run.recorder.reply(agent.name, fields, calls, run.started.pop(id(context), None))
            # Hosted tools ran at the provider, and no hook follows for them.
            run.recorder.settle(lambda call: call in calls and call.id is None)

    async def on_tool_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool, result: object
    ) -> None:
        recorder = self._run(context).recorder
        with recorder.guard():
            # The SDK shows hooks a tool's exception only as the text that it gives the model.
            failed = isinstance(result, str) and result == default_tool_error_function(context, Exception())
            error = result if failed else None
            call_id = getattr(context, "tool_call_id", None)
            if call_id is None:
                recorder.result(lambda call: call.origin == id(context), result, error)
            elif not recorder.result(having_id(call_id), result, error):
                # It was asked for before a pause for approval.
                call = Call(call_id, tool.name, getattr(context, "tool_arguments", None))
                recorder.unrequested(agent.name, call, result, error)

    async def on_handoff(
        self, context: RunContextWrapper[Any], from_agent: Agent[Any], to_agent: Agent[Any]
    ) -> None:
        run = self._run(context)
        run.open_agents -= 1
        run.recorder.settle(lambda call: call.origin == id(context))

    async def on_agent_end(self, context: RunContextWrapper[Any], agent: Agent[Any], output: Any) -> None:
        self._leave(context)

    def _leave(self, context: RunContextWrapper[Any]) -> None:
        run = self._run(context)
        run.open_agents -= 1
        if run.open_agents <= 0:
            run.recorder.close()

    def _run(self, context: RunContextWrapper[Any]) -> _Run:
        # Hooks get several context objects in one run, but all of them share its usage.
        key = id(context.usage)
        if key not in self._runs:
            self._runs[key] = _Run(self._start())
            weakref.finalize(context.usage, self._runs.pop, key, None)
        return self._runs[key]


def _call(item: Any, origin: int) -> Call:
    name = getattr(item, "name", None) or item.type.removesuffix("_call")
    parts = (
        getattr(item, key, None) for key in ("arguments", "input", "action", "queries", "code", "operation")
    )
    return Call(getattr(item, "call_id", None), name, next(filter(None, parts), None), origin)


def _task(items: list[Any]) -> str | None:
    for item in reversed(items):
        if item.get("role") == "user":
            content = item["content"]
            return content if isinstance(content, str) else " ".join(part.get("text", "") for part in content)
    return None
