"""Wait on a condition, never for a fixed time."""

import asyncio
import inspect
import time


def _timed_out(condition, what, timeout, last):
    what = what() if callable(what) else what or getattr(condition, "__qualname__", "the condition")
    return AssertionError(f"Waited {timeout:g} s for {what}; the last value was {last!r}")


def wait_until(condition, timeout=60, *, what=None, interval=0.05):
    """Returns the first true value of `condition()`. `what` (text, or a function) explains a timeout."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise _timed_out(condition, what, timeout, value)
        time.sleep(interval)
    return value


async def async_wait_until(condition, timeout=60, *, what=None, interval=0.05):
    """The same inside an event loop. `condition` may be a plain or an async function."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        if time.monotonic() > deadline:
            raise _timed_out(condition, what, timeout, value)
        await asyncio.sleep(interval)
