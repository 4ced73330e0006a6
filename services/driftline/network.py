"""What every HTTP client and server here needs to know about addresses and retries."""

import ipaddress
import time
from email.utils import parsedate_to_datetime

TRY_LATER = (408, 429, 502, 503, 504)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def retry_after_s(header: str | None, longest: float) -> float | None:
    """The wait that a Retry-After header asks for, in seconds or as a date. None if it asks for none."""
    try:
        seconds = float(header or "")
    except ValueError:
        try:
            seconds = parsedate_to_datetime(header or "").timestamp() - time.time()
        except (ValueError, OverflowError):
            return None
    return min(seconds, longest) if seconds >= 0 else None
