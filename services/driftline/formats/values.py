"""Lenient access to values that others wrote, where JSON may come as text."""

from typing import Any

import orjson

from driftline.events.parsing import InvalidTurnError, load_json
from driftline.events.turn import REDACTED


def first_value(holder: dict[str, Any], *keys: str) -> Any:
    for key in keys:
        if (value := holder.get(key)) is not None:
            return value
    return None


def first_label(holder: dict[str, Any], *keys: str) -> str | None:
    for key in keys:
        if (value := holder.get(key)) is None:
            continue
        if type(value) is int:
            return str(value)
        if type(value) is str and (label := value.strip()) and label != REDACTED:
            return label
    return None


def first_count(holder: dict[str, Any], *keys: str) -> int | None:
    for key in keys:
        if (value := holder.get(key)) is None:
            continue
        if (type(value) is int or type(value) is float) and 0 <= value < 10**11:
            return int(value)
        if type(value) is str and value.isdecimal() and len(value) < 12:
            return int(value)
    return None


def structured(value: Any) -> Any:
    """An object or a list, whether it came as one or as JSON text. Anything else is returned as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return load_json(value)
        except InvalidTurnError:
            pass
    return value


def as_object(value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        value = structured(value)
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[dict[str, Any]]:
    """The objects of a list, or the one that `value` is."""
    if value is None:
        return []
    if isinstance(value, str):
        value = structured(value)
    if isinstance(value, list):
        return [item for item in value if isinstance(item, dict)]
    return [value] if isinstance(value, dict) else []


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()
