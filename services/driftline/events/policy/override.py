"""A policy with other settings for one system."""

from typing import Any

from driftline.events.policy.model import Policy


def own_keys(policy: Policy, system: str) -> dict[str, Any]:
    return (policy.document.get("systems") or {}).get(system) or {}


def override(policy: Policy, system: str, **keys: Any) -> Policy:
    """Each key replaces that of the system whole. Raises PolicyError."""
    systems = policy.document.get("systems") or {}
    return Policy({**policy.document, "systems": {**systems, system: own_keys(policy, system) | keys}})
