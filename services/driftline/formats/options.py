"""What a command adds to the turns of its files, and which of them it needs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from driftline.events.parsing import Arrival, validate_turn
from driftline.events.turn import DEFAULT_SYSTEM, read_tags
from driftline.formats.logs.base import Json
from driftline.formats.spans.span import RunFrom


@dataclass(frozen=True)
class ReadOptions:
    system: str | None = None
    """For turns that name no system."""
    run_from: RunFrom = "trace"
    tags: Mapping[str, str] = field(default_factory=dict)
    wants: Callable[[str], bool] | None = None
    """The turns of a run that it refuses may be left out."""

    def arrival(self, turn: Json) -> Arrival:
        """Raises InvalidTurnError."""
        if self.system is not None and turn.get("system") in (None, DEFAULT_SYSTEM):
            turn["system"] = self.system
        if self.tags:
            turn["tags"] = {**self.tags, **(read_tags(turn.get("tags")) or {}), **self.tags}
        return validate_turn(turn)
