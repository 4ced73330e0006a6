"""What a span says, in terms that no dialect owns."""

from functools import cache
from typing import Any, Literal

import msgspec

from driftline.events.turn import REDACTED, read_tags
from driftline.formats.spans.span import Attributes
from driftline.formats.values import first_count, first_label, objects, structured

Kind = Literal["model", "tool", "agent", "workflow", "other"]
STEP_KINDS = ("model", "tool", "agent", "workflow")

_MAX_KEY_PARTS = 8
_TAG = "driftline.tag."
_USUAL_TAGS = {
    "release": ("service.version",),
    "environment": ("deployment.environment.name", "deployment.environment"),
    "user": (
        "user.id",
        "enduser.id",
        "traceloop.association.properties.user_id",
        "ai.telemetry.metadata.userId",
    ),
}
TAG_NAMESPACES = {key.partition(".")[0] for keys in (*_USUAL_TAGS.values(), [_TAG]) for key in keys}
_PLACEHOLDERS = {REDACTED, "[REDACTED]", "[redacted]", "<redacted>", "<elided>", "<not specified>"}


class Facts(msgspec.Struct, gc=False):
    namespaces: set[str] = msgspec.field(default_factory=set)
    """The first word of each attribute's key, by which a dialect can pass over a span quickly."""
    kind: Kind | None = None
    """`other` makes no turn, as for retrieval or a plain chain. None while no dialect has said."""
    run_id: str | None = None
    team: str | None = None
    """The run, for a framework that spreads one over several traces."""
    conversation: str | None = None
    system: str | None = None
    agent: str | None = None
    tags: dict[str, str] = msgspec.field(default_factory=dict)

    model: str | None = None
    response_id: str | None = None
    tokens: int | dict[str, int] | None = None
    cost_usd: Any = None
    instructions: Any = None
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
    only_answers: bool = False
    """It ends a call that the model asked for, and is no call of its own."""

    failed: bool = False
    error: str | None = None
    """The name of the error's type."""
    at_limit: bool = False
    """The framework stopped the agent at its limit of steps."""

    cure: str | None = None
    """What makes this sender show content."""
    content_apart: bool = False
    """It is usual for this span's content to come in another span or in log records."""

    def fill(self, **found: Any) -> None:
        """Sets those that are still unknown."""
        for name, value in found.items():
            if value is not None and getattr(self, name) is None:
                setattr(self, name, value)

    def excuse(self) -> None:
        """Its error is a way to hand over, pause or stop. A tool that was left so has not run."""
        self.failed = False
        if self.kind in ("tool", "model") and not self.output:
            self.kind = "other"


def usage(holder: Attributes, prefix: str, **keys: tuple[str, ...]) -> int | dict[str, int] | None:
    """Takes the keys of `input`, `output`, `total`, `cache_read` and `cache_write`."""
    found = {name: first_count(holder, *_prefixed(prefix, each)) for name, each in keys.items()}
    total = found.pop("total", None)
    if found["input"] is None and found["output"] is None:
        return total
    counts = {name: found.get(name) or 0 for name in ("input", "output", "cache_read", "cache_write")}
    cached = counts["cache_read"] + counts["cache_write"]
    # Anthropic and Bedrock count cached input apart, and some instrumentors pass that on.
    if cached > counts["input"] or total == counts["input"] + counts["output"] + cached:
        counts["input"] += cached
    return counts


@cache
def _prefixed(prefix: str, keys: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(prefix + key for key in keys)


def tags_in(attributes: Attributes) -> dict[str, str]:
    usual = {tag: label for tag, keys in _USUAL_TAGS.items() if (label := first_label(attributes, *keys))}
    own = {key.removeprefix(_TAG): attributes[key] for key in attributes if key.startswith(_TAG)}
    return (read_tags(usual | own) if usual or own else None) or {}


def is_hidden(value: Any) -> bool:
    return isinstance(value, str) and value in _PLACEHOLDERS


def holds_hidden(messages: Any) -> bool:
    return REDACTED in str(messages)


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
    return {key: _with_lists(value) if isinstance(value, dict) else value for key, value in node.items()}


def _is_index(key: str) -> bool:
    return key.isdecimal() and len(key) < 10
