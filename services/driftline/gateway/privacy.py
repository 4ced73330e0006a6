"""A turn as a policy's `privacy` lets it be logged."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import msgspec

from driftline.events.parsing import InvalidTurnError, load_json
from driftline.events.policy import Policy, SystemPolicy
from driftline.events.policy.privacy import PrivacySettings
from driftline.events.turn import MAX_TAG_KEY_CHARS, REDACTED, Turn
from driftline.gateway.clipping import encode
from driftline.gateway.privacy_key import privacy_key
from driftline.gateway.redaction import redactor_for
from driftline.gateway.rubric_fields import keep_what_the_rubric_reads
from driftline.gateway.turn_fields import decisions
from driftline.observer.reading.usage import read_usage

_MAX_ID_CHARS = 512
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[Tt ][\d:.]{5,18}(?:[Zz]|[+-][\d:]{4,5})?")
_PATH = re.compile(r"(?:tool\.|belief\.|interaction\.)?[a-z_]{1,20}")
_TYPE_NAME = re.compile(r"[A-Za-z_][\w.]{0,63}|\d{1,3}")

Json = dict[str, Any]


def protect_turn(data: Json, turn: Turn, rules: SystemPolicy) -> Json:
    """`data` is the whole event and `turn` its validated form. The result has no `reading`."""
    kept = _protection(rules.privacy).of(data, turn, "")
    if (turn.ending or turn.lost_turns) and not (turn.is_notice or rules.privacy.keep_text):
        kept.setdefault("belief", {})  # Or, with its text gone, it would pass for a notice.
    if turn.interaction is not None:
        keep_what_the_rubric_reads(kept.setdefault("interaction", {}), turn.interaction, rules.anchor.rubric)
    return kept


@lru_cache(maxsize=8)
def active_privacy(policy: Policy) -> list[PrivacySettings]:
    everywhere = (rules.privacy for rules in (policy.default, *policy.systems.values()))
    return [settings for settings in dict.fromkeys(everywhere) if settings.active]


def strictest(settings: Iterable[PrivacySettings]) -> PrivacySettings:
    """Hides whatever any of them does."""
    every = list(settings)
    return PrivacySettings.model_construct(
        redact=frozenset(kind for each in every for kind in each.redact),
        patterns=tuple(dict.fromkeys(pattern for each in every for pattern in each.patterns)),
        keep_text=all(each.keep_text for each in every),
    )


def logged_run_id(run_id: str, settings: PrivacySettings) -> str:
    return redactor_for(settings).name(run_id, _MAX_ID_CHARS)


def logged_run_ids(run_id: str, policy: Policy) -> list[str]:
    """The id itself, and each other that some system's redaction makes of it."""
    return list(dict.fromkeys([run_id, *(logged_run_id(run_id, each) for each in active_privacy(policy))]))


def redact_note(text: str, policy: Policy) -> str:
    """For what belongs to no known system, such as a reason or a person's note."""
    for settings in active_privacy(policy):
        text = redactor_for(_for_labels(settings)).text(text)
    return text


def _for_labels(settings: PrivacySettings) -> PrivacySettings:
    """Tags and notes are logged even where no text is, and then never with a key in them."""
    if settings.keep_text:
        return settings
    return settings.model_copy(update={"redact": settings.redact | {"keys"}})


def protect_rejected(raw: bytes, policy: Policy) -> bytes:
    """What a dead letter may keep. Its system may be unknown, so every system's privacy applies."""
    settings = strictest(active_privacy(policy))
    if not settings.active:
        return raw
    try:
        return encode(redactor_for(settings).value(load_json(raw))) if settings.keep_text else b""
    except (InvalidTurnError, RecursionError, TypeError):
        # What is not JSON may be in any encoding, so no pattern can vouch for it.
        return b""


class _Protection:
    def __init__(self, settings: PrivacySettings) -> None:
        self._redactor = redactor_for(settings)
        self._tags = redactor_for(_for_labels(settings))
        self._keeps_text = settings.keep_text
        self._key = None if settings.keep_text else privacy_key()

    def of(self, data: Json, model: msgspec.Struct, prefix: str) -> Json:
        """The names of declared fields are ours, so a pattern that matches one leaves it be."""
        declared = decisions(type(model), prefix)
        kept: Json = {}
        text: Json = {}
        for name, given in data.items():
            # A field that was odd, and so ignored, has no value here and counts as text.
            decision, value = declared.get(name), getattr(model, name) if name in declared else None
            if value is None or decision == "text":
                # The sender's own placeholder says why a run is blind.
                value = REDACTED if value == REDACTED else None
            elif decision == "name":
                value = self._redactor.name(value, key=self._key)
            elif decision == "id":
                # Every writer must give the same one, whatever its key.
                value = self._redactor.name(value, _MAX_ID_CHARS)
            elif decision == "own rule":
                value = self._plain_part(prefix + name, value)
            elif decision is None:
                value = (
                    self.of(given, value, f"{prefix}{name}.") if isinstance(value, msgspec.Struct) else None
                )
            if value is None:
                text[name] = given
            elif decision != "reading":
                kept[name] = value
        if self._keeps_text:
            kept |= {name: self._redactor.value(text.pop(name)) for name in text.keys() & declared.keys()}
            kept |= self._redactor.value(text)
        return kept

    def _plain_part(self, path: str, value: Any) -> Any:
        """None if all of it is text."""
        name, key = self._redactor.name, self._key
        match path:
            case "timestamp" if not isinstance(value, str) or _TIMESTAMP.fullmatch(value):
                return value
            case "tokens" if isinstance(value, dict):
                if self._keeps_text and self._redactor.value(value) is value:
                    return value
                return {kind: count for kind, count in read_usage(value)._asdict().items() if count}
            case "tokens":
                return value
            case "tool.error" if value and not self._keeps_text:
                return True
            case "tags":
                return {
                    self._tags.name(tag, MAX_TAG_KEY_CHARS, key): self._tag(tag, text)
                    for tag, text in value.items()
                }
            case "ending.error" if self._keeps_text or _TYPE_NAME.fullmatch(value):
                return name(value, key=key)
            case "clipped":
                return {
                    field: {"length": clip.length, "sha256": clip.sha256 if self._keeps_text else ""}
                    for field, clip in value.items()
                    if _PATH.fullmatch(field)
                }
        return None

    def _tag(self, tag: str, text: str) -> str:
        hidden: str = self._tags.field(tag, text)
        return hidden if hidden == "[key]" else self._tags.name(text, key=self._key)


_protection = lru_cache(maxsize=256)(_Protection)
