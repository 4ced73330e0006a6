"""The thresholds of loop detection."""

from typing import Annotated

from pydantic import Field

from driftline.events.policy.section import Section


class LoopSettings(Section):
    enabled: bool = True
    polling_tools: dict[str, Annotated[int, Field(ge=1)]] = Field(
        default={}, description="By tool name: how many polls in a row may give the same result."
    )
