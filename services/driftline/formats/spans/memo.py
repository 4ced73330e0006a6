"""Senders repeat their resources, keys and short attributes on every span, so each is worked out once."""

from typing import TypeVar

_MAX_BYTES = 1_000_000
_MAX_ENTRY_BYTES = _MAX_BYTES // 100
_BYTES_PER_ENTRY = 100

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class Memo(dict[_Key, _Value]):
    """Bounded in bytes, since senders choose its keys. Threads may share it. Nobody may change a value."""

    _bytes = 0

    def keep(self, key: _Key, value: _Value, size: int) -> _Value:
        """`size` is that of what the value was made from."""
        if size <= _MAX_ENTRY_BYTES:
            self._bytes += size + _BYTES_PER_ENTRY
            if self._bytes > _MAX_BYTES:
                self.clear()
                self._bytes = size
            self[key] = value
        return value
