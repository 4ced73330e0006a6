"""A turn as a policy's `privacy` lets it be logged."""

import re
from collections import defaultdict
from collections.abc import Container
from typing import Any

from driftline.events.interaction import Interaction
from driftline.events.parsing import InvalidTurnError, load_json
from driftline.events.policy import Policy, SystemPolicy
from driftline.events.policy.privacy import PrivacySettings
from driftline.events.policy.rubric import METADATA, Check, Rubric
from driftline.events.turn import Belief, ToolCall, Turn
from driftline.gateway.clipping import encode
from driftline.gateway.redaction import Redactor, redactor_for

_NAMES = {"run_id": 512, "event_id": 512, "agent": 200, "experiment": 200, "cohort": 200, "model": 200}
_CHOICES = ("system", "condition", "content")
_PARTIES = ("type", "initiator", "counterparty")
_INNER_FIELDS: dict[str, Container[str]] = {
    "tool": ToolCall.model_fields,
    "belief": Belief.model_fields,
    "interaction": Interaction.model_fields,
    "tokens": (),
}
_MAX_PARTY_CHARS = 1000
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[Tt ][\d:.]{5,18}(?:[Zz]|[+-][\d:]{4,5})?")
_USAGE_KEY = re.compile(r"(?:input|output|prompt|completion|total)(?:_tokens)?")
_PATH = re.compile(r"(?:tool\.|belief\.|interaction\.)?[a-z_]{1,20}")

Json = dict[str, Any]


def protect_turn(data: Json, turn: Turn, rules: SystemPolicy) -> Json:
    """`data` is the whole event and `turn` its validated form. The result has no `reading`."""
    redactor = redactor_for(rules.privacy)
    kept = _skeleton(turn, redactor)
    if rules.privacy.keep_text:
        unread = {key: value for key, value in data.items() if key != "reading"}
        kept = _with_redacted_rest(kept, unread, redactor, Turn.model_fields)
    elif turn.tool is not None and turn.tool.error:
        kept["tool"]["error"] = True
    if turn.interaction is not None:
        _keep_what_the_rubric_reads(kept["interaction"], turn, rules.anchor.rubric)
    return kept


def active_privacy(policy: Policy) -> list[PrivacySettings]:
    everywhere = (rules.privacy for rules in (policy.default, *policy.systems.values()))
    return [settings for settings in dict.fromkeys(everywhere) if settings.active]


def protect_rejected(raw: bytes, reason: str, active: list[PrivacySettings]) -> tuple[bytes, str]:
    """What a dead letter may keep. Its system may be unknown, so every system's privacy applies."""
    if not active:
        return raw, reason
    redactors = [redactor_for(settings) for settings in active]
    for redactor in redactors:
        reason = redactor.text(reason)
    if not all(settings.keep_text for settings in active):
        return b"", reason
    try:
        value = load_json(raw)
        for redactor in redactors:
            value = redactor.value(value)
        return encode(value), reason
    except (InvalidTurnError, RecursionError, TypeError):
        # What is not JSON may be in any encoding, so no pattern can vouch for it.
        return b"", reason


def _skeleton(turn: Turn, redactor: Redactor) -> Json:
    """The declared fields that are not text. A field that is not named here is treated as text."""
    given = {name: getattr(turn, name) for name in turn.model_fields_set}
    kept = _numbers(given) | {name: given[name] for name in _CHOICES if name in given}
    kept |= {name: redactor.name(given[name], limit) for name, limit in _NAMES.items() if given.get(name)}
    if isinstance(turn.timestamp, str) and _TIMESTAMP.fullmatch(turn.timestamp):
        kept["timestamp"] = turn.timestamp
    if isinstance(turn.tokens, dict):
        kept["tokens"] = {
            key: count for key, count in _numbers(turn.tokens).items() if _USAGE_KEY.fullmatch(key)
        }
    if turn.tool is not None:
        kept["tool"] = {"name": redactor.name(turn.tool.name)}
    if turn.interaction is not None:
        kept["interaction"] = _numbers(dict(turn.interaction))
    if turn.clipped is not None:
        kept["clipped"] = {
            path: clip.model_dump() for path, clip in turn.clipped.items() if _PATH.fullmatch(path)
        }
    if turn.span is not None:
        kept["span"] = turn.span.model_dump(exclude_unset=True)
        if turn.span.call_id is not None:
            kept["span"]["call_id"] = redactor.name(turn.span.call_id)
    return kept


def _numbers(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if isinstance(value, int | float)}


def _with_redacted_rest(kept: Json, data: Json, redactor: Redactor, declared: Container[str]) -> Json:
    """The names of declared fields are ours, so a pattern that matches one leaves it be."""
    whole: Json = redactor.value({key: data[key] for key in data if key not in declared and key not in kept})
    for key, value in data.items():
        if key in _INNER_FIELDS and key in declared and isinstance(value, dict):
            whole[key] = _with_redacted_rest(kept.get(key, {}), value, redactor, _INNER_FIELDS[key])
        elif key in kept:
            whole[key] = kept[key]
        elif key in declared:
            whole[key] = redactor.value(value)
    return whole


def _keep_what_the_rubric_reads(kept: Json, turn: Turn, rubric: Rubric) -> None:
    """The rubric judges in the fold, so each field that it reads keeps just enough to be judged as before."""
    assert turn.interaction is not None
    for party in _PARTIES:
        if isinstance(kept.get(party), str):
            kept[party] = kept[party][:_MAX_PARTY_CHARS]
    metadata = turn.interaction.metadata or {}
    for field, checks in _checks_by_field(rubric).items():
        name = field.removeprefix(METADATA)
        value = getattr(turn.interaction, name) if field in _PARTIES else metadata.get(name)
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
