"""A schema's patterns, which are written as for Python's `re` and must never take long."""

import re
from functools import lru_cache
from typing import Any

import regex

from driftline.events.policy.privacy import compile_pattern

_CLASS = r"\[\^?\]?(?:\\.|[^\]\\])*\]"
_PIECE = re.compile(rf"{_CLASS}|\\u[0-9a-fA-F]{{4}}|\\.|\$|\{{,|\(\?[a-z]*m", re.DOTALL)
_ESCAPE = re.compile(r"\\u[0-9a-fA-F]{4}|\\.|\[:", re.DOTALL)
# In RE2 these know only ASCII.
_MEMBERS = {r"\d": r"\p{Nd}", r"\w": r"\pL\pN_", r"\s": r"\t-\r\x1c-\x1f\x85\pZ"}
_OUTSIDE = {
    **{short: f"[{members}]" for short, members in _MEMBERS.items()},
    **{short.upper(): f"[^{members}]" for short, members in _MEMBERS.items()},
    "$": r"(?:\n?\z)",
    r"\Z": r"\z",
    "{,": "{0,",
}
_INSIDE = {**_MEMBERS, r"\D": r"\P{Nd}", "[:": r"\[:"}


def search_linear(pattern: str, text: str) -> bool | None:
    """By RE2. None if it cannot express the pattern, as with lookaround."""
    linear = _linear(pattern)
    return None if linear is None else linear.search(text.encode("utf-8", "replace")) is not None


def search_backtracking(pattern: str, text: str, timeout_s: float) -> bool:
    """Raises TimeoutError."""
    return regex.search(pattern, text, timeout=max(timeout_s, 1e-6)) is not None


@lru_cache(maxsize=1024)
def _linear(pattern: str) -> Any:
    try:
        return compile_pattern(_PIECE.sub(_translate, pattern))
    except ValueError:
        return None


def _translate(found: re.Match[str]) -> str:
    piece = found[0]
    if piece in (r"[\s\S]", r"[\S\s]"):
        return piece
    if piece.startswith("["):
        return "[" + _ESCAPE.sub(lambda inner: _spell(inner[0], _INSIDE), piece[1:])
    return _spell(piece, _OUTSIDE)


def _spell(piece: str, known: dict[str, str]) -> str:
    if piece in known:
        return known[piece]
    if piece in (r"\b", r"\B", r"\W", r"\S") or piece.startswith("(?"):
        raise ValueError("RE2 would read it otherwise")
    return rf"\x{{{piece[2:]}}}" if piece.startswith(r"\u") else piece
