"""The OpenAI Agents SDK: `Runner.run(agent, task, hooks=DriftlineHooks(corridor))`."""

import sys
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from agents import (
    Agent,
    ItemHelpers,
    MaxTurnsExceeded,
    ModelResponse,
    RunContextWrapper,
    RunHooks,
    Tool,
    TResponseInputItem,
)
from agents.tool import default_tool_error_function
from agents.tracing import SpanError, get_current_span

from driftline.sdk.corridor import ResonanceCorridor
from driftline.sdk.decision import RunHalted
from driftline.sdk.recorder import Call, Hook, Recorder, having_id, reply_fields, usage
from driftline.sdk.watch import Watch


@dataclass
class _Run:
    recorder: Recorder
    open_agents: list[int] = field(default_factory=list)
    """More than one while an agent is being used as a tool."""
    started: dict[int, float] = field(default_factory=dict)
    """When each context's model was called."""

    def leave(self, agent: Agent[Any], error: BaseException | None = None) -> None:
        if id(agent) in self.open_agents:
            self.open_agents.remove(id(agent))
            if not self.open_agents:
                self.recorder.close(error)


class DriftlineHooks(Hook, RunHooks[Any]):
    """A halt reaches the caller as RunHalted, in place of the next model call."""

    def __init__(self, target: ResonanceCorridor | Watch) -> None:
        super().__init__(target)
        self._runs: dict[int, _Run] = {}

    async def on_agent_start(self, context: RunContextWrapper[Any], agent: Agent[Any]) -> None:
        run = self._run(context)
        run.open_agents.append(id(agent))
        with run.recorder.guard():
            _on_failure(partial(run.leave, agent))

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
            items: list[Any] = input_items
            prompts = [
                each["content"] for each in items if each.get("role") in ("user", "system", "developer")
            ]
            run.recorder.given(
                [system_prompt, *prompts], (each for each in items if each.get("role") != "user")
            )
            run.recorder.settle(lambda call: call.origin == id(context))
        try:
            await run.recorder.check()
        except RunHalted:
            run.leave(agent)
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
            used, cached = response.usage, response.usage.input_tokens_details
            written = getattr(cached, "cache_write_tokens", 0)
            tokens = usage(used.input_tokens, used.output_tokens, cached.cached_tokens, written)
            fields = reply_fields("".join(texts), tokens, model)
            run.recorder.reply(agent.name, fields, calls, run.started.pop(id(context), None))
            # Hosted tools ran at the provider, and no hook follows for them.
            run.recorder.settle(lambda call: call in calls and call.id is None)

    async def on_tool_start(self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool) -> None:
        recorder = self._run(context).recorder
        with recorder.guard():
            # Its request is unknown if that came before a pause for approval.
            call_id, arguments = (getattr(context, key, None) for key in ("tool_call_id", "tool_arguments"))
            recorder.begin(agent.name, Call(call_id, tool.name, arguments, id(context)), _running_in(context))

    async def on_tool_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool, result: object
    ) -> None:
        recorder = self._run(context).recorder
        with recorder.guard():
            # The SDK shows hooks a tool's exception only as the text that it gives the model.
            failed = isinstance(result, str) and result == default_tool_error_function(context, Exception())
            recorder.result(_running_in(context), result, result if failed else None)

    async def on_handoff(
        self, context: RunContextWrapper[Any], from_agent: Agent[Any], to_agent: Agent[Any]
    ) -> None:
        run = self._run(context)
        with suppress(ValueError):
            run.open_agents.remove(id(from_agent))
        run.recorder.settle(lambda call: call.origin == id(context))

    async def on_agent_end(self, context: RunContextWrapper[Any], agent: Agent[Any], output: Any) -> None:
        self._run(context).leave(agent)

    def _run(self, context: RunContextWrapper[Any]) -> _Run:
        # Hooks get several context objects in one run, but all of them share its usage.
        key = id(context.usage)
        if key not in self._runs:
            self._runs[key] = _Run(self._start())
            weakref.finalize(context.usage, self._runs.pop, key, None)
        return self._runs[key]


def _on_failure(leave: Callable[[BaseException], None]) -> None:
    """No hook hears of a failure, but the agent's span does, whether or not tracing is on."""
    span: Any = get_current_span()
    while span.span_data.type != "agent":
        span = span._prev_span_token.old_value

    def set_error(error: SpanError) -> None:
        type(span).set_error(span, error)
        if error["message"] == "Max turns exceeded":
            leave(MaxTurnsExceeded(error["message"]))

    def finish(reset_current: bool = False) -> None:
        del span.finish, span.set_error
        span.finish(reset_current)
        # One that the application was handling when it started the run has stopped in the application's code.
        trace = (error := sys.exception()) and error.__traceback__
        if error and trace and str(trace.tb_frame.f_globals.get("__name__")).startswith("agents."):
            leave(error)

    span.set_error, span.finish = set_error, finish


def _running_in(context: RunContextWrapper[Any]) -> Callable[[Call], bool]:
    call_id = getattr(context, "tool_call_id", None)
    return having_id(call_id) if call_id else lambda call: call.origin == id(context)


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
