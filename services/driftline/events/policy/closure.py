"""The thresholds of the closure rules."""

from driftline.events.policy.section import Section


class ClosureSettings(Section):
    pass
