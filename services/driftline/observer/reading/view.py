"""What the model was last shown. A new screen or question is progress, though the call is the same."""

import re
from typing import Any

from driftline.events.hashing import hash_bytes
from driftline.events.turn import REDACTED
from driftline.observer.reading.volatile import steady_reply

_FEEDBACK = frozenset(("tool", "function", "assistant", "ai", "tool_result", "function_call_output"))
_STRETCH = re.compile(rb"[A-Za-z][A-Za-z ]{1,39}")
_STEP_COUNTER = re.compile(rb"(?:[Ss]tep|[Ii]teration|[Tt]urn|[Rr]ound)s?\W{1,3}\d+(?: ?(?:/|of) ?\d+)?")
# A prompt may have this much after the result that it passes back.
_TRAILER_BYTES = 60
_MAX_DEPTH = 8


def read_view(shown: Any, tool: str, result: bytes) -> int | None:
    latest = shown[-1] if type(shown) is list and shown else shown
    said = _content(latest, 0).strip()
    if not said or REDACTED in said:
        return None
    text = said.encode("utf-8", "replace")
    # A prompt that quotes earlier results is the history, which grows whether or not the run moves.
    stretch = _STRETCH.search(result, 0, 200)
    echo = stretch[0] if stretch else tool.encode("utf-8", "replace")
    if (at := text.find(echo)) >= 0 and (
        text.find(echo, at + 1) >= 0 or (stretch and at + len(result) + _TRAILER_BYTES >= len(text) > 200)
    ):
        return None
    return hash_bytes(steady_reply(_STEP_COUNTER.sub(b"", text)))


def _content(value: Any, depth: int) -> str:
    if type(value) is str:
        return value
    if depth > _MAX_DEPTH or value is None:
        return ""
    if type(value) is list:
        return " ".join([_content(item, depth + 1) for item in value])
    if type(value) is not dict:
        return str(value)
    if str(value.get("role")) in _FEEDBACK or str(value.get("type")) in _FEEDBACK:
        return ""
    if type(messages := value.get("messages")) is list:
        return _content(messages[-1:], depth + 1)
    ignored = ("role", "type", "id")
    return _content([item for key, item in value.items() if key not in ignored], depth + 1)
