"""A reading as `keep_text: false` logs it: it compares as before within its run, and confirms no guess."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from hashlib import blake2b, shake_256
from itertools import compress
from typing import Any, cast

import msgspec
from msgspec import inspect

from driftline.events.activity import SKETCH_BITS
from driftline.events.hashing import Hash, hash_text
from driftline.events.reading import Reading
from driftline.gateway.privacy_key import privacy_key

# A hash or a sketch is keyed, and a flag or a choice is kept, by its type. Any other is named here.
KEPT = frozenset({"parse_error", "logic_error", "label_miss", "step", "confidence", "rules"})
DROPPED = frozenset({"claim_value"})

_HASH = inspect.type_info(Hash)
_SKETCH_PATTERN = "^[0-9a-f]+$"
_BITS = [1 << at for at in range(SKETCH_BITS)]
_AS_FLAGS = bytes.maketrans(b"01", b"\0\1")
# Closure must know this one stance.
_REJECT = hash_text("reject")


class _RunKey:
    """One for each run, so that a value cannot be recognised from another run, such as the reader's own."""

    def __init__(self, key: bytes, run_id: str) -> None:
        self._key = blake2b(run_id.encode(), key=key, digest_size=32).digest()
        self._hasher = blake2b(key=self._key, digest_size=8)
        self._places: list[int] | None = None

    def hash(self, value: int) -> int:
        if not value:
            return value
        hasher = self._hasher.copy()
        hasher.update(value.to_bytes(8))
        return int.from_bytes(hasher.digest()) >> 11

    def sketch(self, sketch: str) -> str:
        """Its bits in a secret order, which keeps every count of shared and new words."""
        if self._places is None:
            ranks = memoryview(shake_256(self._key).digest(4 * SKETCH_BITS)).cast("I").tolist()
            self._places = [_BITS[at] for at in sorted(range(SKETCH_BITS), key=ranks.__getitem__)]
        bits = f"{int(sketch, 16):0{SKETCH_BITS}b}".encode().translate(_AS_FLAGS)
        return f"{sum(compress(self._places, bits)):x}"


_Treatment = Callable[[_RunKey, Any], Any]

_run_key = lru_cache(maxsize=1024)(_RunKey)


def without_text(reading: Reading, run_id: str) -> dict[str, Any]:
    plain = msgspec.to_builtins(reading)
    protected: dict[str, Any] = _protect_reading(_run_key(privacy_key(), run_id), plain)
    if reading.stance == _REJECT:
        protected["stance"] = _REJECT
    return protected


def keyed(text: str, run_id: str) -> str:
    return f"{_run_key(privacy_key(), run_id).hash(hash_text(text)):x}"


def undecided(struct: type = Reading) -> list[str]:
    """The fields that nothing above accounts for. They are not logged."""
    missing: list[str] = []
    _treatment(inspect.type_info(struct), "", missing)
    return missing


def _treatment(kind: inspect.Type, path: str, missing: list[str]) -> _Treatment | None:
    match kind:
        case _ if path in DROPPED:
            return None
        case _ if path in KEPT:
            return _keep
        case inspect.BoolType() | inspect.LiteralType():
            return _keep
        case _ if kind == _HASH:
            return _RunKey.hash
        case inspect.StrType(pattern=pattern) if pattern == _SKETCH_PATTERN:
            return _RunKey.sketch
        case inspect.UnionType(types=(only, inspect.NoneType()) | (inspect.NoneType(), only)):
            return _treatment(only, path, missing)
        case inspect.VarTupleType(item_type=item) | inspect.ListType(item_type=item):
            each = _treatment(item, path, missing)
            return each and (lambda key, values: [value and each(key, value) for value in values])
        case inspect.StructType(array_like=False):
            fields = dict(_field_treatments(kind, path, missing))
            return partial(_treat_fields, fields)
    missing.append(path)
    return None


def _field_treatments(
    kind: inspect.StructType, path: str, missing: list[str]
) -> Iterator[tuple[str, _Treatment]]:
    for field in kind.fields:
        if treatment := _treatment(field.type, f"{path}.{field.name}".lstrip("."), missing):
            yield field.encode_name, treatment


def _treat_fields(fields: dict[str, _Treatment], key: _RunKey, values: dict[str, Any]) -> dict[str, Any]:
    treated = {}
    for name, value in values.items():
        if (treatment := fields.get(name)) is _keep:
            treated[name] = value
        elif treatment is not None:
            treated[name] = value and treatment(key, value)
    return treated


def _keep(_: _RunKey, value: Any) -> Any:
    return value


_protect_reading = cast(_Treatment, _treatment(inspect.type_info(Reading), "", []))
