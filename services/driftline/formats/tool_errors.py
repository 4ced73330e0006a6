"""A prompt or a transcript often shows that a tool failed by nothing but the start of its result."""

import re

_ERROR = re.compile(r"\s*error\b", re.IGNORECASE)


def reads_as_error(result: object) -> bool:
    return isinstance(result, str) and _ERROR.match(result) is not None
