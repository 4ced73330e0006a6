"""The corridor's limits and routes."""

from driftline.events.policy.section import Section


class CorridorSpec(Section):
    pass
