"""The thresholds of loop detection."""

from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import Field

from driftline.events.policy.section import Section

MAX_PERIOD = 5


class LoopSettings(Section):
    enabled: bool = True
    repeats: int = Field(default=4, ge=2, le=50, description="Identical calls in a row.")
    rounds: int = Field(default=3, ge=2, le=10, description="Rounds of a cycle of 2 to 5 calls.")
    fruitless_calls: int = Field(default=10, ge=3, description="Calls in a row with no new result.")
    fruitless_searches: int = Field(default=7, ge=3, description="Rewordings, or pages, with nothing new.")
    same_errors: int = Field(default=5, ge=2, le=20, description="Failures of one tool with one error.")
    failures: int = Field(default=6, ge=2, description="Failed calls in a row, whatever the errors.")
    repeated_messages: int = Field(default=8, ge=2, description="Messages in a row that add nothing.")
    empty_turns: int = Field(default=10, ge=2, description="Empty outputs in a row, from any agents.")
    waits: int = Field(default=20, ge=1, description="The polling budget of a call that only waits.")
    polling_tools: dict[str, Annotated[int, Field(ge=1)]] = Field(
        default={}, description="By tool name or pattern: how many polls in a row may give the same result."
    )

    def polling_budget(self, tool: str) -> int | None:
        if tool in self.polling_tools:
            return self.polling_tools[tool]
        for pattern, budget in self.polling_tools.items():
            if fnmatchcase(tool, pattern):
                return budget
        return None
