"""Wraps the user's node, so that its update says which turns it took."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import orjson
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda

from driftline.errors import DriftlineError
from driftline.sdk.encoding import encode_event
from driftline.sdk.langgraph.messages import turns_from_update
from driftline.sdk.notices import Notices

Step = Callable[..., Any] | Runnable[Any, Any]

_notices = Notices()


def observed(step: Step, name: str, always_a_turn: bool) -> Runnable[Any, Any]:
    runnable = step if isinstance(step, Runnable) else RunnableLambda(step)

    def finish(state: Mapping[str, Any], update: object, started: float) -> dict[str, Any]:
        if not isinstance(update, Mapping | None):
            raise DriftlineError(f"{name} must return a dict of state updates, not {type(update).__name__}")
        update = update or {}
        latency = round(time.monotonic() - started, 6)
        try:
            turns = _turns(state, update, always_a_turn)
            # As plain JSON, since the checkpointer must be able to store whatever a tool returned.
            turns = [orjson.loads(encode_event({"agent": "agent", **turn})) for turn in turns]
        except Exception as error:
            _notices.warn(name, "driftline could not read the turn that %s returned: %s", name, error)
            turns = [{"agent": "agent"}]
        if turns:
            turns[-1].setdefault("latency_s", latency)
        return {**update, "turn": turns}

    def run(state: Any, config: RunnableConfig) -> dict[str, Any]:
        started = time.monotonic()
        return finish(state, runnable.invoke(state, config), started)

    async def run_async(state: Any, config: RunnableConfig) -> dict[str, Any]:
        started = time.monotonic()
        return finish(state, await runnable.ainvoke(state, config), started)

    return RunnableLambda(run, run_async, name=name)


def _turns(state: Mapping[str, Any], update: Mapping[str, Any], always_a_turn: bool) -> list[Any]:
    if turn := update.get("turn"):
        return [turn] if isinstance(turn, Mapping) else list(turn)
    if messages := update.get("messages"):
        return turns_from_update(state.get("messages") or [], messages)
    # A step that says nothing is an unmeasured turn, which still counts toward max_steps.
    return [{}] if always_a_turn else []
