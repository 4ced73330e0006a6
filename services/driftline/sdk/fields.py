"""The fields of a turn that its sender may give, for type checkers. events/turn.py defines them."""

from collections.abc import Mapping
from typing import Any, Literal, Required, TypedDict

from driftline.sdk.encoding import as_text

Tags = Mapping[str, str | int | float]


class ToolFields(TypedDict, total=False):
    name: Required[str]
    id: str | None
    arguments: object
    result: object
    error: object


class TurnFields(TypedDict, total=False):
    output: object
    """Text, byte for byte. Anything else is sent as its JSON."""
    expected: str | None
    input: object
    injected: str | None
    belief: Mapping[str, Any] | None
    tool: ToolFields | None
    task: str | None
    timestamp: float | str | None
    latency_s: float | None
    parent_turn: int | None
    semantic_drift: float | None
    agent_count: int | None
    ground_truth: float | None
    experiment: str | None
    condition: Literal["raw", "sanitized"] | None
    cohort: str | None
    model: str | None
    tokens: int | Mapping[str, Any] | None
    cost_usd: float | None
    tags: Tags | None
    step_id: str | None
    context: str | None
    ending: Mapping[str, str] | None
    interaction: Mapping[str, Any] | None
    content: Literal["missing", "redacted", "truncated"] | None
    backfill: bool | None
    final: bool | None


def merge_tags(held: Tags, given: object) -> Tags:
    """Values such as a UUID become text. What is no mapping is the application's own field, and no tag."""
    if not isinstance(given, Mapping):
        return held
    plain = {str(key): as_text(value) for key, value in given.items() if value is not None}
    return {**held, **plain}
