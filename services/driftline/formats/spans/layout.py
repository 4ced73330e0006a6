"""What follows from the keys of a span's attributes alone."""

from collections.abc import Iterable, Sequence
from typing import Any

from driftline.formats.spans.memo import Memo
from driftline.formats.spans.tags import is_tag

_MAX_KEY_PARTS = 8

Keys = tuple[str, ...]

_layouts = Memo[Keys, "Layout"]()
_parts = Memo[str, tuple[str, bool, str, int | None]]()
_outlines = Memo[Keys, Any]()


class Layout:
    def __init__(self, keys: Keys) -> None:
        self.namespaces: set[str] = set()
        """The first word of each key, by which a dialect can pass over a span quickly."""
        self.has_tags = False
        numbered: dict[str, dict[int, list[str]]] = {}
        for key in keys:
            namespace, tag, prefix, index = _parts.get(key) or _parts.keep(key, _parts_of(key), len(key))
            if index is not None:
                numbered.setdefault(prefix, {}).setdefault(index, []).append(key)
            self.namespaces.add(namespace)
            self.has_tags |= tag
        self.lists = {
            prefix: [tuple(items[index]) for index in sorted(items)] for prefix, items in numbered.items()
        }
        """Those that were flattened into keys such as `PREFIX.0.tool_calls.1.name`: the keys of each item."""


def layout_of(attributes: Iterable[str]) -> Layout:
    keys = tuple(attributes)
    return _layouts.get(keys) or _layouts.keep(keys, Layout(keys), sum(map(len, keys)))


def rebuilt(keys: Keys, attributes: dict[str, Any]) -> dict[str, Any]:
    """One item of a flattened list."""
    outline = _outlines.get(keys) or _outlines.keep(keys, _outline(keys), sum(map(len, keys)))
    return _filled(outline, attributes) if type(outline) is dict else {}


def _parts_of(key: str) -> tuple[str, bool, str, int | None]:
    """Its namespace, whether it is a tag, and the list and the item that it belongs to, if any."""
    words = key.split(".", _MAX_KEY_PARTS)
    at = _index_among(words)
    return words[0], is_tag(key), ".".join(words[:at]), None if at is None else int(words[at])


def _outline(keys: Keys) -> Any:
    """The item, with the key of each value in that value's place."""
    tree: dict[str, Any] = {}
    prefix = _parts_of(keys[0])[2]
    for key in keys:
        _, *path, leaf = key[len(prefix) + 1 :].split(".", _MAX_KEY_PARTS)
        node: Any = tree
        for step in path:
            node = node.setdefault(step, {}) if isinstance(node, dict) else None
        if isinstance(node, dict):
            node[leaf] = key
    return _with_lists(tree)


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if all(map(_is_index, node)):
        return [_with_lists(node[key]) for key in sorted(node, key=int)]
    return {key: _with_lists(value) for key, value in node.items()}


def _filled(outline: Any, attributes: dict[str, Any]) -> Any:
    if type(outline) is list:
        return [attributes[each] if type(each) is str else _filled(each, attributes) for each in outline]
    filled = {}
    for name, each in outline.items():
        filled[name] = attributes[each] if type(each) is str else _filled(each, attributes)
    return filled


def _index_among(words: Sequence[str]) -> int | None:
    return next((at for at in range(1, len(words) - 1) if _is_index(words[at])), None)


def _is_index(word: str) -> bool:
    return word.isdecimal() and len(word) < 10
