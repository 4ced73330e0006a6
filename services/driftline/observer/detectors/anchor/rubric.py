"""The rubric judge. It is handed a view that has no place for the proxy's inputs."""

import math
from typing import Any

import msgspec

from driftline.events.interaction import HIDDEN_FROM_JUDGES
from driftline.events.policy.rubric import METADATA, Check, Rubric, Rule
from driftline.events.turn import Turn


class JudgeView(msgspec.Struct, frozen=True):
    """All that a judge learns of an interaction."""

    type: str | None
    initiator: str
    counterparty: str | None
    metadata: dict[str, Any]


def judge_view(turn: Turn) -> JudgeView:
    given = turn.interaction
    if given is None:
        return JudgeView(None, turn.agent, None, {})
    metadata = {key: value for key, value in (given.metadata or {}).items() if key not in HIDDEN_FROM_JUDGES}
    return JudgeView(given.type, given.initiator or turn.agent, given.counterparty, metadata)


def judge(rubric: Rubric, view: JudgeView) -> tuple[float, bool]:
    """The score, and whether a rule fired. If none did, the score is only a prior."""
    scores = [_score(rule, view) for rule in rubric.rules if _applies(rule, view)]
    if scores:
        score = min(scores)
    else:
        score = next((_score(rule, view) for rule in rubric.priors if _applies(rule, view)), rubric.default)
    return max(rubric.floor, min(rubric.ceiling, score)), bool(scores)


def _applies(rule: Rule, view: JudgeView) -> bool:
    return _all_hold(rule.when, view) and not (rule.unless and _all_hold(rule.unless, view))


def _all_hold(checks: dict[str, Check], view: JudgeView) -> bool:
    for field, check in checks.items():
        value = _read(field, view)
        if value is None or not _holds(check, value):
            return False
    return True


def _read(field: str, view: JudgeView) -> Any:
    return view.metadata.get(field[len(METADATA) :]) if field.startswith(METADATA) else getattr(view, field)


def _holds(check: Check, value: Any) -> bool:
    if check.at_least is not None or check.below is not None:
        return (
            _is_number(value)
            and (check.at_least is None or value >= check.at_least)
            and (check.below is None or value < check.below)
        )
    if not isinstance(value, str):
        return False
    text = value.lower()
    return (
        (check.one_of is None or text in check.one_of)
        and (check.starts_with is None or text.startswith(check.starts_with))
        and (check.contains is None or any(part in text for part in check.contains))
    )


def _score(rule: Rule, view: JudgeView) -> float:
    if rule.adjust is None:
        return rule.score
    units = _read(rule.adjust.per, view)
    whole = math.trunc(units) if _is_number(units) and not isinstance(units, bool) else 0
    return float(max(rule.adjust.floor, rule.score + rule.adjust.by * whole))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
