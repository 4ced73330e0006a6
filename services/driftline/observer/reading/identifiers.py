"""Marks by which an identifier is known again, however it is prefixed: `ORD-5830917` is `#5830917`."""

import re

from driftline.events.reading import MAX_MARKS, Reading
from driftline.observer.reading.words import hash_each

_MAX_SEARCHED_BYTES = 262_144
# From a word's first digit to its end.
_MARK = re.compile(rb"[0-9][0-9a-z]{2,}")
_GROUPING = re.compile(rb"(?<=[0-9])[ ,.()-]{1,2}(?=[0-9])")
_UNREADABLE = re.compile(rb'"(?:image|input_image|image_url|audio|document)"|\[image|data:image|__redacted__')


def marks_of(text: bytes) -> list[bytes]:
    return _MARK.findall(text.lower())


def read_marks(reading: Reading, text: bytes, typed: bool = False) -> tuple[int, ...]:
    """`typed` is for a person's text, in which the digits of a number may stand in groups."""
    if len(text) > _MAX_SEARCHED_BYTES:
        reading.partial = True
        return ()
    text = text.lower()
    marks = dict.fromkeys(_MARK.findall(text))
    if typed:
        marks |= dict.fromkeys(_MARK.findall(_GROUPING.sub(b"", text)))
    if len(marks) > MAX_MARKS // 3 or (
        (b"image" in text or b"__redacted__" in text) and _UNREADABLE.search(text)
    ):
        reading.partial = True
        return ()
    return hash_each(marks)
