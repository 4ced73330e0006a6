"""CrewAI: `with watch_crew(corridor): crew.kickoff()`."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from crewai.agents.parser import AgentAction, OutputParserError, parse
from crewai.hooks import HookAborted, InterceptionPoint, LLMCallHookContext, ToolCallHookContext
from crewai.hooks.dispatch import get_scoped_hooks, scoped_hooks
from crewai.tools.tool_failure import ToolFailure
from crewai.utilities.string_utils import sanitize_tool_name

from driftline.sdk.corridor import ResonanceCorridor
from driftline.sdk.decision import RunHalted
from driftline.sdk.encoding import as_text
from driftline.sdk.events import STEP_LIMIT
from driftline.sdk.fields import TurnFields
from driftline.sdk.recorder import Call, Hook, reply_fields, usage
from driftline.sdk.watch import Watch

# When a tool raises, or CrewAI refuses to run it, hooks see only these words.
_FAILURE_OPENINGS = ("Error executing tool", "I encountered an error", "Tool not found")
# CrewAI will not run the same call twice in a row for an agent that writes its calls as text.
_REPEAT_OPENING = "I tried reusing the same input"


@contextmanager
def watch_crew(target: ResonanceCorridor | Watch) -> Iterator[Watch]:
    """Every crew, flow or agent started inside the block is part of one run. Other threads' crews are not.

    A halt leaves the block as RunHalted, in place of the next model call.
    """
    hooks = _CrewHooks(target)
    own: dict[InterceptionPoint, Callable[[Any], None]] = {
        InterceptionPoint.PRE_MODEL_CALL: hooks.before_model,
        InterceptionPoint.POST_MODEL_CALL: hooks.after_model,
        InterceptionPoint.PRE_TOOL_CALL: hooks.before_tool,
        InterceptionPoint.POST_TOOL_CALL: hooks.after_tool,
    }
    # A scope hides the one around it, so that one's hooks are carried in.
    scope = {point: get_scoped_hooks(point) for point in InterceptionPoint}
    for point, hook in own.items():
        scope[point].append(hook)
    failure = None
    try:
        with scoped_hooks(scope):
            yield hooks.recorder.watch
    except HookAborted as abort:
        if abort.source is hooks:
            hooks.recorder.watch.check()
        raise
    except Exception as error:
        failure = error
        raise
    finally:
        hooks.recorder.close(failure, STEP_LIMIT if hooks.out_of_steps and failure is None else None)


class _CrewHooks(Hook):
    def __init__(self, target: ResonanceCorridor | Watch) -> None:
        super().__init__(target)
        self.recorder = self._start()
        self._model_calls: dict[tuple[int, int], tuple[Any, list[int], float]] = {}
        """By agent and task: the model, its token counts before the call, and the time."""
        self._last_results: dict[tuple[int, int], object] = {}
        self._on_last_step: set[tuple[int, int]] = set()
        self.out_of_steps = False
        """The latest step was an agent's last and gave no answer, so CrewAI forces one."""

    def before_model(self, context: LLMCallHookContext) -> None:
        with self.recorder.guard():
            lane = _lane(context)
            self.recorder.watch.suggest_task(getattr(context.task, "description", None))
            self.recorder.settle(lambda call: call.origin == lane, "the tool was not run")
            self._model_calls[lane] = (context.llm, _tokens_so_far(context.llm), time.monotonic())
            if context.agent is not None:
                self.recorder.given(
                    each["content"] for each in context.messages if each["role"] in ("system", "user")
                )
                self.out_of_steps = False
                is_last = context.iterations + 1 >= getattr(context.executor, "max_iter", math.inf)
                (self._on_last_step.add if is_last else self._on_last_step.discard)(lane)
        try:
            self.recorder.watch.check()
        except RunHalted as halt:
            # CrewAI swallows any other exception from a hook.
            raise HookAborted(str(halt), source=self) from None

    def after_model(self, context: LLMCallHookContext) -> None:
        # Calls that no agent makes, for memory or a guardrail, are not turns.
        if context.agent is None:
            return
        with self.recorder.guard():
            text, calls = context.response or "", []
            try:
                step = parse(text)
            except OutputParserError:
                pass
            else:
                if isinstance(step, AgentAction):
                    text = step.thought
                    calls = [Call(None, sanitize_tool_name(step.tool), step.tool_input, _lane(context))]
                else:
                    text = as_text(step.output)
            fields, started = self._finish_model_call(context, text)
            self.recorder.reply(context.agent.role, fields, calls, started)

    def before_tool(self, context: ToolCallHookContext) -> None:
        with self.recorder.guard():
            lane = _lane(context)
            ran = Call(None, context.tool_name, context.tool_input, lane)
            # With native function calling, no hook sees the reply that asks for a tool.
            ran.fields, ran.started = self._finish_model_call(context, "")
            self.recorder.begin(getattr(context.agent, "role", None), ran, lambda call: call.origin == lane)

    def after_tool(self, context: ToolCallHookContext) -> None:
        with self.recorder.guard():
            lane = _lane(context)
            result = context.tool_result if context.raw_tool_result is None else context.raw_tool_result
            if isinstance(result, str) and result.startswith(_REPEAT_OPENING):
                result = self._last_results.get(lane, result)
            self._last_results[lane], error = result, None
            if isinstance(result, ToolFailure):
                error = result.message
            elif isinstance(result, str) and result.lstrip().startswith(_FAILURE_OPENINGS):
                error = result.strip().partition("\n")[0]
            self.out_of_steps = lane in self._on_last_step
            if not self.recorder.result(lambda call: _is_of(call, context), result, error):
                # Another hook has changed its arguments.
                self.recorder.result(lambda call: call.origin == lane, result, error)

    def _finish_model_call(
        self, context: LLMCallHookContext | ToolCallHookContext, text: str
    ) -> tuple[TurnFields, float | None]:
        llm, before, started = self._model_calls.pop(_lane(context), (None, _tokens_so_far(None), None))
        tokens = usage(*(max(0, now - then) for now, then in zip(_tokens_so_far(llm), before, strict=True)))
        return reply_fields(text, tokens, getattr(llm, "model", None)), started


def _lane(context: LLMCallHookContext | ToolCallHookContext) -> tuple[int, int]:
    return id(context.agent), id(context.task)


def _is_of(call: Call, context: ToolCallHookContext) -> bool:
    """Calls have no ids, and native ones run side by side. One written as text has its arguments as text."""
    is_this = isinstance(call.arguments, str) or (call.name, call.arguments) == (
        context.tool_name,
        context.tool_input,
    )
    return call.origin == _lane(context) and is_this


def _tokens_so_far(llm: Any) -> list[int]:
    summary = llm.get_token_usage_summary() if hasattr(llm, "get_token_usage_summary") else None
    counts = ("prompt_tokens", "completion_tokens", "cached_prompt_tokens", "cache_creation_tokens")
    return [getattr(summary, name, 0) for name in counts]
