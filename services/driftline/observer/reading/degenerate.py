"""Finds an output in which one word or passage comes over and over, exactly."""

import re

_MIN_CHARS = 800
_MIN_REPEATS = 8
# Dashes and blank lines have their uses, so they must go on this many times longer.
_WORDLESS = 6
_PROBE_CHARS = 40
_MAX_PERIOD = 2000
_WORD = re.compile(r"[^\W\d_]{2}|[\u3040-\u9fff]")


def is_degenerate(text: str) -> bool:
    """Rows that differ in anything are not, nor is data in a code fence."""
    if len(text) < _MIN_CHARS:
        return False
    for at in (len(text) - 2 * _PROBE_CHARS, len(text) * 3 // 4, len(text) // 2):
        probe = text[at : at + _PROBE_CHARS]
        earlier = text.rfind(probe, max(0, at - _MAX_PERIOD), at + _PROBE_CHARS - 1)
        if earlier < 0:
            continue
        period = at - earlier
        unit = text[earlier:at]
        needed = max(_MIN_REPEATS, -(-(_MIN_CHARS - 2 * _PROBE_CHARS) // period))
        # Half of the repeats lie on one side of the probe, and that is quick to rule out.
        half = unit * (needed // 2 - 1)
        if not (text.endswith(half, 0, at) or text.startswith(half, at)):
            continue
        if period == 1 or not _WORD.search(unit):
            if any(map(str.isalnum, unit)):
                continue  # Padding, or encoded data.
            needed *= _WORDLESS
        if unit * needed in text and not _is_fenced(text, at):
            return True
    return False


def _is_fenced(text: str, at: int) -> bool:
    return text.count("```", 0, at) % 2 == 1 and text.find("```", at) >= 0
