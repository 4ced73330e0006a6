"""The events that are not turns, and the ids that make a resend safe."""

import os
import uuid
from typing import Any

from driftline.events.parsing import DELIVERY_ID
from driftline.sdk.decision import RunHalted
from driftline.sdk.fields import Tags

Ending = dict[str, str]

STEP_LIMIT: Ending = {"how": "step_limit"}

# By name, so that no framework is imported.
_STEP_LIMITS = {"GraphRecursionError", "MaxTurnsExceeded"}
_ON_PURPOSE = {"GraphBubbleUp", "RunCancelled", "HookAborted"}


def new_id() -> str:
    return uuid.uuid4().hex


def delivery_id() -> str:
    """Lets the server drop a resend of an event that has no number."""
    return DELIVERY_ID + os.urandom(12).hex()


def end_of_run(run_id: str, system: str, ending: Ending | None) -> dict[str, Any]:
    event = {"run_id": run_id, "system": system, "agent": "sdk", "end_of_run": True}
    return event | ({"ending": ending} if ending else {})


def call_started(run_id: str, system: str, agent: str, tool: str, call_id: str | None) -> dict[str, Any]:
    call = {"name": tool} | ({"id": call_id} if call_id else {})
    return {"run_id": run_id, "system": system, "agent": agent, "tool": call, "call_started": True}


def lost_turns(run_id: str, system: str, count: int) -> dict[str, Any]:
    return {
        "run_id": run_id,
        "system": system,
        "agent": "sdk",
        "lost_turns": count,
        "event_id": delivery_id(),
    }


def tagged(event: dict[str, Any], tags: Tags) -> dict[str, Any]:
    """Any event may be the first of its run to arrive."""
    return event | {"tags": tags} if tags else event


def ending_of(error: BaseException | None) -> Ending | None:
    """None for what stops a run on purpose: a halt, cancellation, interrupt, hand-off or guardrail."""
    if isinstance(error, BaseExceptionGroup):
        return next(filter(None, map(ending_of, error.exceptions)), None)
    if not isinstance(error, Exception) or isinstance(error, RunHalted):
        return None
    name, kinds = type(error).__name__, {kind.__name__ for kind in type(error).__mro__}
    if (kinds & _ON_PURPOSE and not isinstance(error, TimeoutError)) or name.endswith("TripwireTriggered"):
        return None
    counts_steps = name == "UsageLimitExceeded" and any(
        limit in str(error) for limit in (" request_limit", "tool_calls_limit")
    )
    return {"how": "step_limit" if counts_steps or kinds & _STEP_LIMITS else "error", "error": name}
