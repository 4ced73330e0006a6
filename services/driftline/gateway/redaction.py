"""Replaces e-mail addresses, keys and the user's own patterns in any JSON value."""

import re
from collections.abc import Iterator
from functools import lru_cache
from hashlib import sha256
from typing import Any

import orjson

from driftline.events.policy.privacy import PrivacySettings, compile_pattern

# JSON inside a string has a line break as a backslash and a letter, which is no boundary to \b.
_ESCAPE = r"\\[nrt]"
_EMAIL = rf"(?:{_ESCAPE})?(?P<hide>[\pL\pN._%+-]+(?:@|%40)[\pL\pN-]+(?:\.[\pL\pN-]+)*\.\pL{{2,}})"
_KEY_SHAPES = (
    r"(?:sk|pk|rk)[-_](?:live_|test_)[A-Za-z0-9]{12,}",
    r"sk-[A-Za-z0-9_-]{16,}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",
    r"AIza[A-Za-z0-9_-]{30,}",
    r"(?:gh[pousr]|github_pat|hf|gsk|npm)_[A-Za-z0-9_]{20,}",
    r"(?:glpat|xai|xox[abeprs])-[A-Za-z0-9_-]{16,}",
    r"eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*",
)
_SECRET_NAME = (
    r"api[_-]?key|(?:access|secret|private)[_-]?key|secret|passw(?:or)?d|"
    r"(?:access|auth|api|refresh|session|bearer)[_-]?token"
)
_KEYS = (
    rf"(?:\b|_|{_ESCAPE})(?P<hide>{'|'.join(_KEY_SHAPES)})",
    r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$)",
    r"(?i)(?:bearer|authorization\W{1,6}(?:basic|token)) +(?P<hide>[A-Za-z0-9._~+/=-]{16,})",
    rf"""(?i)(?:{_SECRET_NAME})["'\\]* *[:=] *["'\\]*(?P<hide>[^\s"'\\,;&]{{4,}})""",
    r"://[^\s:/@]*:(?P<hide>[^\s/@]+)@",
)
_SECRET_FIELD = re.compile(rf"(?:{_SECRET_NAME}|authorization)$", re.IGNORECASE)
_CACHED_CHARS = 64
_DIGEST_CHARS = 12


class Redactor:
    def __init__(self, settings: PrivacySettings) -> None:
        self._hides_keys = "keys" in settings.redact
        self._reads_numbers = bool(settings.patterns)
        sources = [(pattern, b"[key]") for pattern in _KEYS if self._hides_keys]
        sources += [(_EMAIL, b"[email]")] if "emails" in settings.redact else []
        sources += [(pattern, b"[redacted]") for pattern in settings.patterns]
        self._patterns = []
        for source, mark in sources:
            pattern = compile_pattern(source)
            groups = pattern.groupindex
            self._patterns.append((pattern, groups.get("hide") or groups.get(b"hide") or 0, mark))
        # Keys and names repeat on every turn.
        self._short_text = lru_cache(maxsize=4096)(self._text)

    def value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self.name(key): self._field(key, item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if self._reads_numbers and type(value) in (int, float):
            redacted = self.text(written := str(value))
            return value if redacted == written else redacted
        return value

    def text(self, text: str) -> str:
        return self._short_text(text) if len(text) <= _CACHED_CHARS else self._text(text)

    def name(self, name: str, limit: int = 200) -> str:
        """Two names stay two, and one stays one, so that runs, agents and tools are told apart as before."""
        redacted = self.text(name)
        if redacted == name:
            return name
        digest = sha256(name.encode()).hexdigest()[:_DIGEST_CHARS]
        return f"{redacted[: limit - _DIGEST_CHARS - 1]}~{digest}"

    def _field(self, key: str, value: Any) -> Any:
        if self._hides_keys and value and type(value) in (str, int) and _SECRET_FIELD.search(key[-32:]):
            return "[key]"
        return self.value(value)

    def _text(self, text: str) -> str:
        # Escapes can hide a match, so JSON that came as text is searched as what it stands for.
        if "\\" in text and text.lstrip().startswith(("{", "[")):
            try:
                if (redacted := self.value(parsed := orjson.loads(text))) != parsed:
                    text = orjson.dumps(redacted).decode()
            except orjson.JSONDecodeError:
                pass
            except (RecursionError, orjson.JSONEncodeError):
                return "[redacted]"
        raw = text.encode()
        pieces, done = [], 0
        for start, end, mark in sorted(self._matches(raw), key=lambda match: match[0]):
            if start >= done:
                pieces += [raw[done:start], mark]
            done = max(done, end)
        return b"".join([*pieces, raw[done:]]).decode(errors="replace") if pieces else text

    def _matches(self, raw: bytes) -> Iterator[tuple[int, int, bytes]]:
        """Each pattern sees the original, so one's replacement never hides another's match."""
        for pattern, group, mark in self._patterns:
            for match in pattern.finditer(raw):
                start, end = match.span(group)
                if start < end and raw[start:end] != b"[key]":
                    yield start, end, mark


@lru_cache(maxsize=256)
def redactor_for(settings: PrivacySettings) -> Redactor:
    return Redactor(settings)
