"""The thresholds of loop detection."""

from driftline.events.policy.section import Section


class LoopSettings(Section):
    pass
