"""How a run failed, as the `ending` of its last event."""

import re
from typing import Any

from driftline.formats.logs.base import Json

_ERROR_TYPE = re.compile(r"\b[A-Z]\w{0,60}(?:Error|Exception|Exceeded|Interrupt)\b")
_STEP_LIMIT = re.compile(r"GraphRecursion|Max(?:Turns|Iterations)|max_turns|maximum (?:iteration|budget)")


def failure(name: str | None, *, at_limit: bool = False) -> Json:
    return {"how": "step_limit" if at_limit else "error", "error": name}


def ending_of(error: Any) -> Json:
    """From an error's message or traceback, of which it keeps only the type's name."""
    text = str(error)[:2000]
    name = _ERROR_TYPE.search(text) or re.fullmatch(r"\w{1,60}", text)
    return failure(name[0] if name else None, at_limit=_STEP_LIMIT.search(text) is not None)
