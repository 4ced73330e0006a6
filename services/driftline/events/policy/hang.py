"""When a call that has not ended is a hang."""

from pydantic import Field

from driftline.events.policy.section import Section


class HangSettings(Section):
    after_s: float = Field(default=600, gt=0, description="How long a tool call may go unanswered.")
