"""The rubric judges in the fold, so each field that it reads keeps just enough to be judged as before."""

from collections import defaultdict
from typing import Any

from driftline.events.interaction import Interaction
from driftline.events.policy.rubric import METADATA, Check, Rubric

_PARTIES = ("type", "initiator", "counterparty")
_MAX_PARTY_CHARS = 1000


def keep_what_the_rubric_reads(kept: dict[str, Any], interaction: Interaction, rubric: Rubric) -> None:
    for party in _PARTIES:
        if isinstance(kept.get(party), str):
            kept[party] = kept[party][:_MAX_PARTY_CHARS]
    metadata = interaction.metadata or {}
    for field, checks in _checks_by_field(rubric).items():
        name = field.removeprefix(METADATA)
        value = getattr(interaction, name) if field in _PARTIES else metadata.get(name)
        if not isinstance(value, str | int | float):
            continue
        holder = kept if field in _PARTIES else kept.setdefault("metadata", {})
        if not isinstance(value, str):
            holder.setdefault(name, value)
        elif value and _gist(holder.get(name), checks) != (gist := _gist(value, checks)):
            holder[name] = gist


def _checks_by_field(rubric: Rubric) -> dict[str, list[Check]]:
    checks = defaultdict[str, list[Check]](list)
    for rule in (*rubric.rules, *rubric.priors):
        for field, check in (*rule.when.items(), *(rule.unless or {}).items()):
            checks[field].append(check)
        if rule.adjust is not None:
            checks.setdefault(rule.adjust.per, [])
    return checks


def _gist(value: Any, checks: list[Check]) -> str | None:
    """Only the rubric's own words: those that the value is, starts with or contains."""
    if not isinstance(value, str):
        return None
    text = value.lower()
    if any(text in (check.one_of or ()) for check in checks):
        return text
    starts = [word for check in checks for word in check.starts_with or () if text.startswith(word)]
    inside = {word for check in checks for word in check.contains or () if word in text}
    return "…".join([max(starts, key=len, default=""), *sorted(inside), ""])[:_MAX_PARTY_CHARS]
