"""Marks by which an identifier is known again, however it is prefixed: `ORD-5830917` is `#5830917`."""

import re
from functools import lru_cache

from driftline.events.hashing import hash_each
from driftline.events.reading import MAX_MARKS
from driftline.observer.reading.phrases import Phrases

_MAX_SEARCHED_BYTES = 262_144
# From a word's first digit to its end.
_MARK = re.compile(rb"[0-9][0-9a-z]{2,}")
_GROUPING = re.compile(rb"[ ,.()-]{1,2}(?=[0-9])(?:(?<=[0-9].)|(?<=[0-9]..))")
_CUES = Phrases(
    (
        rb"[0-9][0-9a-zA-Z]{2}",
        rb"[0-9][ ,.()-]{1,2}[0-9]",
        rb'"(?:image|input_image|image_url|audio)"|\[image|data:image|__REDACTED__',
    )
)
_ANY, _GROUPED, _UNREADABLE = range(3)


def marks_of(text: bytes) -> list[bytes]:
    return _MARK.findall(text.lower())


def read_marks(text: bytes, typed: bool = False) -> tuple[int, ...] | None:
    """None if some may have been missed. In `typed` text, the digits of a number may stand in groups."""
    if len(text) > _MAX_SEARCHED_BYTES:
        return None
    if not (cues := _CUES.find(text)):
        return ()
    if _UNREADABLE in cues:
        return None
    marks = marks_of(text) if _ANY in cues else []
    if typed and _GROUPED in cues:
        marks += marks_of(_GROUPING.sub(b"", text))
    different = dict.fromkeys(marks)
    # A turn may have three texts: its task, its input and its context.
    return hash_each(different) if len(different) <= MAX_MARKS // 3 else None


# A system prompt comes again with each run, and a task with each turn.
read_prompt_marks = lru_cache(maxsize=16)(read_marks)
