"""Cuts a turn's largest fields until it fits the log, and records the length and hash of each whole."""

from hashlib import sha256
from typing import Any

import orjson

from driftline.events.parsing import InvalidTurnError
from driftline.events.turn import Turn

KEPT_BYTES = 32_000

_NESTED = ("tool", "belief", "interaction")
_NEVER_CUT = ("reading", "span")
_MAX_CUTS = 64
_SMALL_BYTES = 2_500


def encode(data: Any) -> bytes:
    return orjson.dumps(data, option=orjson.OPT_SORT_KEYS)


def clip(data: dict[str, Any], limit: int) -> bytes:
    """Changes `data` and returns it encoded in at most `limit` bytes."""
    marks: dict[str, Any] = dict(list((data.pop("clipped", None) or {}).items())[:_MAX_CUTS])
    fields = sorted(_fields(data), key=lambda field: -field[0])
    size = sum(encoded_size + len(path) for encoded_size, path, _, _ in fields)
    del fields[_MAX_CUTS:]
    # An even share, so that many large fields fit as well as one.
    keep = min(KEPT_BYTES, limit // (2 * len(fields)))
    for encoded_size, path, holder, key in fields:
        if size <= limit // 2 or encoded_size <= max(keep, _SMALL_BYTES):
            break
        value = holder[key]
        whole = value.encode() if isinstance(value, str) else encode(value)
        marks.setdefault(path[:200], {"length": len(whole), "sha256": sha256(whole).hexdigest()})
        holder[key] = _shorten(value, whole, keep, path)
        size -= encoded_size - len(encode(holder[key]))
    body = encode({**data, "clipped": marks} if marks else data)
    if len(body) > limit:
        raise InvalidTurnError("too_large", f"over {limit:,} bytes even with its largest fields clipped")
    return body


def _fields(data: dict[str, Any]) -> list[tuple[int, str, dict[str, Any], str]]:
    fields = []
    for key, value in data.items():
        if key in _NESTED and isinstance(value, dict):
            fields += [(len(encode(item)), f"{key}.{name}", value, name) for name, item in value.items()]
        elif key not in _NEVER_CUT:
            fields.append((len(encode(value)), key, data, key))
    return fields


def _shorten(value: Any, whole: bytes, keep: int, path: str) -> Any:
    if isinstance(value, dict) and (
        path == "interaction.metadata" or (path != "input" and path in Turn.__struct_fields__)
    ):
        # These must stay objects, and their small entries are what is read.
        return _small_entries(value, keep)
    text = whole[:keep].decode(errors="ignore")
    while len(encode(text)) > keep + 2:
        text = text[: len(text) * 3 // 4]
    return text


def _small_entries(value: dict[str, Any], room: int) -> dict[str, Any]:
    kept = {}
    for size, key in sorted((len(encode([key, item])), key) for key, item in value.items()):
        if (room := room - size) < 0:
            break
        kept[key] = value[key]
    return kept
