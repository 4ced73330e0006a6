"""Any Python value as JSON. A turn is encoded at once, so changing its values later changes nothing."""

import dataclasses
import re
from collections import deque
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePath
from typing import Any

import orjson

UNWRITABLE = "it cannot be written as JSON"

_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY
_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_DEPTH = 100
# Objects that all refer to one another have more paths than could ever be walked.
_MAX_REPAIRED_VALUES = 200_000


def encode_event(event: dict[str, Any]) -> bytes:
    """Takes over `event`, but changes none of its values."""
    output = event.get("output")
    if output is not None and type(output) is not str:
        event["output"] = as_text(output)
    try:
        return orjson.dumps(event, _stand_in, _OPTIONS)
    except Exception:
        # Field by field, so that one endless value cannot use up the others' share.
        return orjson.dumps({str(name): _Repair().of(value) for name, value in event.items()})


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    try:
        encoded = orjson.dumps(value, _stand_in, _OPTIONS)
    except Exception:
        encoded = orjson.dumps(_Repair().of(value))
    return str(orjson.loads(encoded)) if encoded.startswith(b'"') else encoded.decode()


def _stand_in(value: Any) -> object:
    """What takes the place of a value that JSON has no form for. Iterators are left unread."""
    try:
        if isinstance(value, BaseException):
            return f"{type(value).__name__}: {value}"
        if isinstance(value, bytes | bytearray | memoryview):
            return bytes(value).decode(errors="backslashreplace")
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, tuple | deque):
            return list(value)
        if isinstance(value, float | Decimal | Fraction):
            return float(value)
        if isinstance(value, PurePath):
            return str(value)
        if hasattr(type(value), "__pydantic_serializer__"):
            return value.model_dump()
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return repr(value)
    except Exception:
        return object.__repr__(value)


class _Repair:
    """The slow way, for lone surrogates, cycles, huge integers, odd keys and deep nesting."""

    def __init__(self) -> None:
        self._path: set[int] = set()
        self._values_left = _MAX_REPAIRED_VALUES

    def of(self, value: Any) -> Any:
        self._values_left -= 1
        if isinstance(value, str):
            return _SURROGATE.sub("\ufffd", value)
        if value is None or type(value) in (bool, float):
            return value
        if isinstance(value, int):
            return value if -(2**63) <= value < 2**64 else str(Decimal(value))
        if id(value) in self._path or len(self._path) >= _MAX_DEPTH or self._values_left < 0:
            return "..."
        self._path.add(id(value))
        try:
            return self._of_object(value)
        finally:
            self._path.remove(id(value))

    def _of_object(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.of(as_text(key)): self.of(item) for key, item in list(value.items())}
        if isinstance(value, list | tuple):
            return [self.of(item) for item in list(value)]
        try:
            return orjson.loads(orjson.dumps(value, option=_OPTIONS))
        except Exception:
            return self.of(_stand_in(value))
