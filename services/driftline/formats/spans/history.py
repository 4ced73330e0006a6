"""A list of messages that is built only where it is looked at, since each step repeats the whole of it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec

from driftline.formats.spans.layout import Layout, rebuilt
from driftline.formats.values import objects, structured

# Shorter JSON is parsed whole in less time than it takes to cut it up.
_LONG_CHARS = 4000

RawMessage = dict[str, Any]

_cut_up = msgspec.json.Decoder(list[msgspec.Raw]).decode


class History:
    def __init__(self, items: Sequence[Any], build: Callable[[Any], RawMessage] | None = None) -> None:
        """`build` makes a message of an item, unless the items are messages."""
        self._items, self._build = items, build
        self._built: dict[int, RawMessage] = {}

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, place: int) -> RawMessage:
        if self._build is None:
            return self._items[place]  # type: ignore[no-any-return]
        if place < 0:
            place += len(self._items)
        if place not in self._built:
            self._built[place] = self._build(self._items[place])
        return self._built[place]

    def __iter__(self) -> Iterator[RawMessage]:
        return map(self.__getitem__, range(len(self._items)))

    def amended(self, amend: Callable[[RawMessage], RawMessage]) -> "History":
        return History(range(len(self._items)), lambda place: amend(self[place]))


def flat_history(attributes: dict[str, Any], layout: Layout, prefix: str) -> History | None:
    items = layout.lists.get(prefix)
    return None if items is None else History(items, lambda keys: rebuilt(keys, attributes))


def flat_messages(attributes: dict[str, Any], layout: Layout, prefix: str) -> list[RawMessage] | None:
    items = layout.lists.get(prefix)
    return None if items is None else [rebuilt(keys, attributes) for keys in items]


def as_history(messages: Any) -> History:
    """Of a list, or of JSON text."""
    if isinstance(messages, History):
        return messages
    if isinstance(messages, str) and len(messages) > _LONG_CHARS:
        try:
            return History(_cut_up(messages), _parsed)
        except (ValueError, RecursionError):
            pass  # The lenient parser may read it.
    return History(objects(messages))


def _parsed(item: msgspec.Raw) -> RawMessage:
    message = structured(str(item, "utf-8"))
    return message if isinstance(message, dict) else {}
