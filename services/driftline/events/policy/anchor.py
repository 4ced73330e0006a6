"""The calibration anchor's proxy, rubric and judges."""

from driftline.events.policy.section import Section


class AnchorSettings(Section):
    pass
