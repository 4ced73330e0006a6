"""What the doctor finds out, whichever way it looked."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

Level = Literal["ok", "warn", "fail"]


@dataclass(frozen=True)
class Check:
    name: str
    level: Level
    message: str
    fix: str | None = None


@dataclass
class Progress:
    running: bool
    backlog: int
    """Records not yet folded."""
    waited_s: float
    """For how long the oldest of them has waited, or the processor has stood still."""


@dataclass
class DeadLetters:
    count: int = 0
    latest_at: float = 0.0
    latest_detail: str | None = None


@dataclass
class Coverage:
    """Counts of one system's turns."""

    turns: int = 0
    readable: int = 0
    confidence: int = 0
    evidence: int | None = 0
    """With evidence ids or a tool call. None where the source cannot tell."""
    blind: Counter[str] = field(default_factory=Counter)
    """By cause."""
    cures: dict[str, str] = field(default_factory=dict)
    """By cause, where the sender's own is known."""


@dataclass
class Facts:
    checks: list[Check] = field(default_factory=list)
    """Those that were settled on the way."""
    reached: bool = False
    start_command: str = "driftline serve"
    progress: Progress | None = None
    policies: set[str] = field(default_factory=set)
    """The digests in force."""
    dead_letters: dict[str, DeadLetters] = field(default_factory=dict)
    systems: dict[str, Coverage] | None = None
    window: str = ""
    """Which turns `systems` counts."""
