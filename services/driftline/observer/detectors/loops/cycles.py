"""Tool calls that come round again, or that bring nothing new."""

from typing import NamedTuple

import msgspec

from driftline.events.policy.loops import MAX_PERIOD, LoopSettings

# Enough for the default thresholds, and to see a cycle of a dozen calls come round three times.
HISTORY = 25
_STALL_REPEATS = 3
_NAME_CHARS = 64


class Stuck(NamedTuple):
    since: int
    """The turn on which it began, which may be before those that `what` names."""
    what: str


class Calls(msgspec.Struct, omit_defaults=True, gc=False):
    """The latest calls of one agent, or of a whole run."""

    keys: list[int] = msgspec.field(default_factory=list)
    """Each stands for a call and its result."""
    turns: list[int] = msgspec.field(default_factory=list)
    repeats: int = 0
    """How many calls in a row were among the keys already."""
    fruitless: int = 0
    """How many calls in a row made no progress."""
    fruitless_since: int = 0
    tools: list[str] = msgspec.field(default_factory=list)
    """The names of the last few of those, for the finding."""

    def add(self, key: int, number: int, tool: str, progress: bool, settings: LoopSettings) -> None:
        self.repeats = self.repeats + 1 if key in self.keys else 0
        if progress and not self.repeats:
            self.fruitless = 0
            self.tools.clear()
        else:
            if not self.fruitless:
                self.fruitless_since = number
            self.fruitless += 1
            self.tools.append(tool[:_NAME_CHARS])
            del self.tools[:-MAX_PERIOD]
        self.keys.append(key)
        self.turns.append(number)
        if len(self.keys) > HISTORY:
            kept = max(HISTORY, settings.repeats + 1, MAX_PERIOD * (settings.rounds + 1))
            del self.keys[:-kept], self.turns[:-kept]

    def excuse(self) -> None:
        """The latest call had a reason to be made again."""
        self.repeats = self.fruitless = 0
        self.tools.clear()
        if self.keys[-2:-1] == self.keys[-1:]:
            del self.keys[:-1], self.turns[:-1]

    def cycle(self, settings: LoopSettings, undoubted: int) -> Stuck | None:
        """A cycle needs one more round unless it lies within the last `undoubted` calls."""
        keys = self.keys
        for period in range(1, min(MAX_PERIOD, self.repeats) + 1):
            rounds = settings.repeats if period == 1 else settings.rounds
            rounds += period * rounds > undoubted
            length = period * rounds
            if len(keys) < length or keys[-length:] != keys[-period:] * rounds:
                continue
            if period > 1 and len(set(keys[-period:])) == 1:
                continue  # One call repeated answers to `repeats`, however high that is set.
            turns = f"over turns {self.turns[-length]} to {self.turns[-1]}"
            since = min(self.turns[-length], self.fruitless_since)
            if period == 1:
                same = f"{rounds} times with the same arguments and result"
                return Stuck(since, f"called {self.tools[-1]} {same} {turns}")
            return Stuck(
                since,
                f"repeated a cycle of {period} tool calls ({', '.join(self.tools[-period:])}) "
                f"{rounds} times with the same arguments and results {turns}",
            )
        return None

    def stall(self, settings: LoopSettings) -> Stuck | None:
        """The same ground covered in no fixed order, with small variations, or in a long cycle."""
        if self.fruitless < settings.fruitless_calls:
            return None
        recent = self.keys[-self.fruitless :]
        # Going over earlier ground once is a check, and a short fixed cycle has thresholds of its own.
        if recent.count(recent[-1]) < _STALL_REPEATS or any(
            recent[period:] == recent[:-period] for period in range(1, min(MAX_PERIOD + 1, len(recent)))
        ):
            return None
        return Stuck(
            self.fruitless_since,
            f"made {self.fruitless} tool calls in a row ({', '.join(sorted(set(self.tools)))}) "
            f"without a new result over turns {self.fruitless_since} to {self.turns[-1]}",
        )
