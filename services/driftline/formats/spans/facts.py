"""What a span says, in terms that no dialect owns."""

from typing import Any, Literal

import msgspec

from driftline.formats.spans.span import Attributes
from driftline.formats.values import objects, structured

Kind = Literal["model", "tool", "agent", "workflow", "other"]
STEP_KINDS = ("model", "tool", "agent", "workflow")

_MAX_KEY_PARTS = 8


class Facts(msgspec.Struct, gc=False):
    kind: Kind | None = None
    """`other` makes no turn, as for retrieval or a plain chain. None while no dialect has said."""
    run_id: str | None = None
    system: str | None = None
    agent: str | None = None
    conversation: str | None = None
    model: str | None = None
    tokens: int | None = None
    prompt: Any = None
    output: Any = None
    """Messages, as a list or as JSON text. They are parsed only if the span makes a turn."""
    text: Any = None
    """An output that is the answer itself."""
    cut_at: int | None = None
    """The length at which the sender cuts values short."""
    tool: str | None = None
    call_id: str | None = None
    arguments: Any = None
    result: Any = None
    failed: bool = False

    def fill(self, **found: Any) -> None:
        """Sets those that are still unknown."""
        for name, value in found.items():
            if value is not None and getattr(self, name) is None:
                setattr(self, name, value)


def total(given: int | None, written: int | None, both: int | None) -> int | None:
    return both if given is None and written is None else (given or 0) + (written or 0)


def is_cut_json(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(("{", "[")) and isinstance(structured(value), str)


def flat_messages(attributes: Attributes, prefix: str) -> list[dict[str, Any]] | None:
    """Rebuilds the list that was flattened into keys such as `PREFIX0.tool_calls.1.name`."""
    tree: dict[str, Any] = {}
    for key in [key for key in attributes if key.startswith(prefix)]:
        *path, leaf = key[len(prefix) :].split(".", _MAX_KEY_PARTS)
        # gen_ai.prompt.name and gen_ai.prompt.version share the prefix of the numbered keys.
        if path and _is_index(path[0]):
            node: Any = tree
            for step in path:
                node = node.setdefault(step, {}) if isinstance(node, dict) else None
            if isinstance(node, dict):
                node[leaf] = attributes[key]
    return objects(_with_lists(tree)) if tree else None


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if all(map(_is_index, node)):
        return [_with_lists(node[key]) for key in sorted(node, key=int)]
    return {key: _with_lists(value) for key, value in node.items()}


def _is_index(key: str) -> bool:
    return key.isdecimal() and len(key) < 10
