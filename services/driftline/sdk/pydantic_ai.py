"""Pydantic AI: `Agent(model, capabilities=[DriftlineCapability(corridor)])`."""

import time
from collections.abc import Sequence
from typing import Any

from pydantic_ai import AgentRunResult, RunContext, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability, WrapRunHandler
from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    RetryPromptPart,
    SystemPromptPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext

from driftline.sdk.corridor import ResonanceCorridor
from driftline.sdk.recorder import Call, Hook, Recorder, having_id, reply_fields, usage
from driftline.sdk.watch import Watch


class DriftlineCapability(Hook, AbstractCapability[Any]):
    """A halt reaches the caller as RunHalted, in place of the next model request."""

    def __init__(self, target: ResonanceCorridor | Watch) -> None:
        super().__init__(target)
        self._recorders: dict[str | None, Recorder] = {}
        self._started: dict[str | None, float] = {}

    @classmethod
    def get_serialization_name(cls) -> str | None:
        return None

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        recorder = self._recorders[ctx.run_id] = self._start()
        with recorder.guard():
            parts = [ctx.prompt] if isinstance(ctx.prompt, str) else ctx.prompt or []
            recorder.watch.suggest_task(" ".join(part for part in parts if isinstance(part, str)))
        failure = None
        try:
            return await handler()
        except Exception as error:
            failure = error
            raise
        finally:
            self._recorders.pop(ctx.run_id, None)
            self._started.pop(ctx.run_id, None)
            recorder.close(failure)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        if recorder := self._recorders.get(ctx.run_id):
            with recorder.guard():
                recorder.given(*_given(request_context.messages))
                _settle_from(request_context.messages[-1:], recorder)
            await recorder.check()
            self._started[ctx.run_id] = time.monotonic()
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        if recorder := self._recorders.get(ctx.run_id):
            with recorder.guard():
                output_tools = {tool.name for tool in request_context.model_request_parameters.output_tools}
                text, calls = response.text or "", []
                for part in response.tool_calls:
                    # Structured output travels as a tool call, but it is the agent's answer.
                    if part.tool_name in output_tools:
                        text = part.args_as_json_str()
                    else:
                        calls.append(Call(part.tool_call_id, part.tool_name, part.args))
                used = response.usage
                tokens = usage(
                    used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens
                )
                fields = reply_fields(text, tokens, response.model_name)
                recorder.reply(ctx.agent and ctx.agent.name, fields, calls, self._started.get(ctx.run_id))
        return response

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any
    ) -> Any:
        if recorder := self._recorders.get(ctx.run_id):
            with recorder.guard():
                ran = Call(call.tool_call_id, call.tool_name, call.args)
                recorder.begin(ctx.agent and ctx.agent.name, ran, having_id(ran.id))
        return args

    async def after_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, result: Any
    ) -> Any:
        if recorder := self._recorders.get(ctx.run_id):
            recorder.result(having_id(call.tool_call_id), result)
        return result


def _given(messages: Sequence[ModelMessage]) -> tuple[list[object], list[object]]:
    parts = [part for message in messages for part in message.parts]
    prompts: list[object] = [getattr(messages[-1], "instructions", None)]
    prompts += [part.content for part in parts if isinstance(part, SystemPromptPart | UserPromptPart)]
    return prompts, [getattr(part, "content", None) for part in parts]


def _settle_from(messages: Sequence[ModelMessage], recorder: Recorder) -> None:
    """Calls that failed, were invalid or named no tool show only in what goes back to the model."""
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, RetryPromptPart | ToolReturnPart):
            failed = isinstance(part, RetryPromptPart) or part.outcome != "success"
            recorder.result(having_id(part.tool_call_id), part.content, part.content if failed else None)
    recorder.settle(lambda _: True)
