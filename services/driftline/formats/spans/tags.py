"""A run's tags, from the attributes of a span or a resource."""

from typing import Any

from driftline.events.turn import read_tags
from driftline.formats.values import first_label

_OWN = "driftline.tag."
_USUAL = {
    "release": ("service.version",),
    "environment": ("deployment.environment.name", "deployment.environment"),
    "user": (
        "user.id",
        "enduser.id",
        "traceloop.association.properties.user_id",
        "ai.telemetry.metadata.userId",
    ),
}
_USUAL_KEYS = frozenset(key for keys in _USUAL.values() for key in keys)


def is_tag(key: str) -> bool:
    return key in _USUAL_KEYS or key.startswith(_OWN)


def tags_in(attributes: dict[str, Any]) -> dict[str, str]:
    usual = {tag: label for tag, keys in _USUAL.items() if (label := first_label(attributes, *keys))}
    own = {key.removeprefix(_OWN): attributes[key] for key in attributes if key.startswith(_OWN)}
    return (read_tags(usual | own) if usual or own else None) or {}
