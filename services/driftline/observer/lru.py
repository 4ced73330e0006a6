"""A mapping that keeps only the entries last used."""

from typing import TypeVar

_Value = TypeVar("_Value")


def remember(latest: dict[int, _Value], key: int, value: _Value, limit: int) -> None:
    """Pop the key first, so that the entry that goes is the one unused for longest."""
    latest[key] = value
    if len(latest) > limit:
        del latest[next(iter(latest))]
