"""What is removed from a turn before the log is written."""

from driftline.events.policy.section import Section


class PrivacySettings(Section):
    pass
