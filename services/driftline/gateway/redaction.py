"""Replaces e-mail addresses, keys and the user's own patterns in any JSON value."""

import hmac
from collections.abc import Iterator
from functools import lru_cache
from hashlib import sha256
from typing import Any

import orjson
import re2

from driftline.events.parsing import InvalidTurnError, has_long_integer, load_json
from driftline.events.policy.privacy import PrivacySettings, compile_pattern
from driftline.gateway import secrets
from driftline.gateway.secrets import ESCAPE, Rule, names_a_secret, precedes_a_secret

_EMAIL = rf"(?:{ESCAPE})?(?P<hide>[\pL\pN._%+-]+(?:@|%40)[\pL\pN-]+(?:\.[\pL\pN-]+)*\.\pL{{2,}})"
# Of one pattern in one text. The rest of that text goes whole, so that time and memory stay bounded.
MAX_MATCHES = 50_000
_KEY = "[key]"
_PAIR_NAMES = ("name", "Name", "key", "Key", "header", "field", "ParameterKey")
_PAIR_VALUES = ("value", "Value", "values", "ParameterValue")
_CACHED_CHARS = 64
_DIGEST_CHARS = 12
_SEARCH_BYTES = 32 * 1024 * 1024


class Redactor:
    """What it leaves unchanged it returns as the same object."""

    def __init__(self, settings: PrivacySettings) -> None:
        self._is_idle = not (settings.redact or settings.patterns)
        self._hides_keys = "keys" in settings.redact
        built_in = [(rule, _KEY) for rule in secrets.rules()] if self._hides_keys else []
        built_in += [(Rule(_EMAIL), "[email]")] if "emails" in settings.redact else []
        self._built_in = [_Search(*each) for each in built_in]
        self._own = [_Search(Rule(pattern), "[redacted]") for pattern in settings.patterns]
        # One pass says which of the built-in patterns are in a text, and in most texts that is none.
        self._present = _any_of([*(rule.pattern for rule, _ in built_in), secrets.STRUCTURE_CUE])
        cues = secrets.cues() if self._hides_keys else []
        cues += [r"\S(?:@|%40)[^\s(]+\.\S"] if "emails" in settings.redact else []
        self._cued = _any_of([*cues, r"\\\\[u/]"])
        # Keys and names repeat on every turn.
        self._short_text = lru_cache(maxsize=4096)(self._text)

    def passes(self, encoded: bytes) -> bool:
        """True only if the JSON holds nothing to hide. One look at the whole spares most turns the rest."""
        return not self._own and not self._cued.Match(encoded)

    def value(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            return self.text(value)
        if kind is dict:
            return self._object(value)
        if kind is list:
            return self._list(value)
        if self._own and kind in (int, float):
            redacted = self.text(written := str(value))
            return value if redacted == written else redacted
        return value

    def text(self, text: str) -> str:
        redacted = self._short_text(text) if len(text) <= _CACHED_CHARS else self._text(text)
        return text if redacted is None else redacted

    def name(self, name: str, limit: int = 200, key: bytes | None = None) -> str:
        """Two names stay two, and one stays one. With a key, no guess at the name can be tested."""
        if self._is_idle or (redacted := self.text(name)) is name:
            return name
        digest = (sha256(name.encode()) if key is None else hmac.new(key, name.encode(), sha256)).hexdigest()
        return f"{redacted[: limit - _DIGEST_CHARS - 1]}~{digest[:_DIGEST_CHARS]}"

    def field(self, name: str, value: Any) -> Any:
        return _hidden(value) if self._hides_keys and names_a_secret(name) else self.value(value)

    def _object(self, fields: dict[str, Any]) -> dict[str, Any]:
        redacted = {self.name(name): self.field(name, item) for name, item in fields.items()}
        if self._hides_keys and (values := fields.keys() & _PAIR_VALUES):
            is_pair = any(names_a_secret(fields.get(name)) for name in _PAIR_NAMES)
            redacted |= {name: _hidden(fields[name]) for name in values if is_pair}
        return fields if redacted == fields else redacted

    def _list(self, items: list[Any]) -> list[Any]:
        redacted = [self.value(item) for item in items]
        if self._hides_keys and items and type(items[0]) is str:
            is_pair = len(items) == 2 and names_a_secret(items[0])
            for at in range(1, len(items)):
                if is_pair or precedes_a_secret(items[at - 1], items[at]):
                    redacted[at] = _hidden(items[at])
        return items if redacted == items else redacted

    def _text(self, text: str) -> str | None:
        """None if there is nothing to hide."""
        raw = text.encode()
        present = self._present.Match(raw) or ()
        if not present and not self._own:
            return None
        changed = None
        # Escapes and structure can hide a secret, so JSON that came as text is searched as JSON.
        if (present or b"\\" in raw) and raw.lstrip().startswith((b"{", b"[")):
            try:
                parsed = load_json(raw) if has_long_integer(raw) else orjson.loads(raw)
                if (redacted := self.value(parsed)) is not parsed:
                    raw = changed = orjson.dumps(redacted)
                    present = self._present.Match(raw) or ()
            except (orjson.JSONDecodeError, InvalidTurnError):
                pass
            except (RecursionError, orjson.JSONEncodeError):
                return "[redacted]"
        searches = [self._built_in[index] for index in present if index < len(self._built_in)] + self._own
        # Each pattern sees the original, so one's replacement never hides another's match.
        pieces, done = [], 0
        for start, end, mark in sorted(match for search in searches for match in search.matches(raw)):
            if start >= done:
                pieces += [raw[done:start], mark]
            done = max(done, end)
        changed = b"".join([*pieces, raw[done:]]) if pieces else changed
        return None if changed is None else changed.decode(errors="replace")


class _Search:
    def __init__(self, rule: Rule, mark: str) -> None:
        self._pattern = compile_pattern(rule.pattern)
        self._confirm = rule.confirm
        self._mark = mark.encode()
        groups = self._pattern.groupindex
        self._hide, self._name = (
            groups.get(name) or groups.get(name.encode()) or 0 for name in ("hide", "name")
        )

    def matches(self, raw: bytes) -> Iterator[tuple[int, int, bytes]]:
        for count, match in enumerate(self._pattern.finditer(raw)):
            if count == MAX_MATCHES:
                yield match.start(), len(raw), b"[redacted]"
                return
            start, end = match.span(self._hide)
            if start >= end or (hidden := raw[start:end]) == b"[key]":
                continue
            if self._confirm is None or self._confirm(match.group(self._name), hidden):
                yield start, end, self._mark


def _any_of(patterns: list[str]) -> Any:
    options = re2.Options()
    options.max_mem = _SEARCH_BYTES
    search = re2.Set.SearchSet(options)
    for pattern in patterns:
        search.Add(pattern)
    search.Compile()
    return search


def _hidden(value: Any) -> Any:
    """Whether there is a secret is no secret."""
    return _KEY if value and value is not True else value


@lru_cache(maxsize=256)
def redactor_for(settings: PrivacySettings) -> Redactor:
    return Redactor(settings)
