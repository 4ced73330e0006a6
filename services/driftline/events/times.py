"""A turn's `timestamp`, however its sender wrote it."""

import re
from datetime import UTC, datetime

_NUMBER = re.compile(r"[0-9]{9,19}(\.[0-9]+)?")
# In seconds this is the year 5138, and in milliseconds 1973.
_LATEST = 1e11


def epoch_seconds(timestamp: float | str | None) -> float | None:
    """From RFC 3339 (UTC unless it says otherwise), or a count of seconds, or of milli-, micro- or nano-."""
    if timestamp is None:
        return None
    if isinstance(timestamp, str) and not _NUMBER.fullmatch(timestamp):
        try:
            moment = datetime.fromisoformat(timestamp.upper())
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        except (ValueError, OverflowError):
            return None
    number = float(timestamp)
    return next((number / unit for unit in (1, 1e3, 1e6, 1e9) if abs(number / unit) < _LATEST), None)
