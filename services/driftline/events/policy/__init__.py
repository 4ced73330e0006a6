"""The policy file: one module for each of its sections."""

from driftline.events.policy.corridor import CorridorSpec
from driftline.events.policy.file import load_policy
from driftline.events.policy.model import Policy, PolicyError, SystemPolicy

__all__ = ["CorridorSpec", "Policy", "PolicyError", "SystemPolicy", "load_policy"]
