"""What privacy does with each field of a turn. A flag or a choice is kept, and any other is named here."""

from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import msgspec

from driftline.events.interaction import OBSERVABLES

Decision = Literal["kept", "id", "name", "own rule", "reading", "text"]

_FIELDS: dict[Decision, str] = {
    # As they are: numbers that say nothing of the text, and what selects the policy.
    "kept": f"""
        system turn latency_s parent_turn semantic_drift agent_count cost_usd lost_turns
        span.end_ns span.start_ns span.id span.ancestors
        interaction.ground_truth {" ".join(f"interaction.{name}" for name in OBSERVABLES)}
        """,
    # Redacted so that two stay two, and logged even where no text is.
    "id": "run_id event_id",
    "name": """
        agent experiment cohort model tool.name tool.id step_id span.call_id span.response_id span.cure
        """,
    # Each may be a number or a name, or else text. See privacy.py.
    "own rule": "timestamp tokens tags clipped ending.error tool.error",
    # See no_text.py.
    "reading": "reading",
    # Redacted, or not logged at all.
    "text": """
        output expected input context injected task ground_truth tool.arguments tool.result
        belief.claim belief.stance belief.confidence belief.evidence_ids
        interaction.type interaction.initiator interaction.counterparty interaction.metadata
        """,
}
_BY_PATH = {path: decision for decision, paths in _FIELDS.items() for path in paths.split()}


@cache
def decisions(model: type[msgspec.Struct], prefix: str = "") -> dict[str, Decision | None]:
    """By field. None for a nested model, and for a field that nobody has decided on, which counts as text."""
    return {
        name: _BY_PATH.get(prefix + name) or ("kept" if _is_choice(kind) else None)
        for name, kind in get_type_hints(model).items()
    }


def _is_choice(annotation: Any) -> bool:
    origin = get_origin(annotation)
    if origin in (Union, UnionType, list):
        return all(map(_is_choice, get_args(annotation)))
    return origin is Literal or annotation in (bool, NoneType)
