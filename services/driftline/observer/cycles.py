"""Tool calls that come round again with the same arguments and results."""

import msgspec

from driftline.events.policy.loops import MAX_PERIOD, LoopSettings

# Enough for the default thresholds, and to see any order of up to a dozen calls come round three times.
_HISTORY = 25


class Calls(msgspec.Struct, omit_defaults=True, gc=False):
    """The latest calls of one agent, or of a whole run."""

    keys: list[int] = msgspec.field(default_factory=list)
    """Each stands for a call and its result."""
    turns: list[int] = msgspec.field(default_factory=list)
    stale: int = 0
    """How many calls in a row repeated an earlier one."""
    stale_since: int = 0
    tools: list[str] = msgspec.field(default_factory=list)
    """The names of the last few of those, for the finding."""

    def add(self, key: int, number: int, tool: str, settings: LoopSettings) -> None:
        if key in self.keys:
            if not self.stale:
                self.stale_since = number
            self.stale += 1
            self.tools.append(tool)
            del self.tools[:-MAX_PERIOD]
        elif self.stale:
            self.stale = 0
            self.tools.clear()
        self.keys.append(key)
        self.turns.append(number)
        if len(self.keys) > _HISTORY:
            kept = max(_HISTORY, settings.repeats + 1, MAX_PERIOD * (settings.rounds + 1))
            del self.keys[:-kept], self.turns[:-kept]

    def cycle(self, settings: LoopSettings, undoubted: int) -> str | None:
        """A cycle needs one more round unless it lies within the last `undoubted` calls."""
        keys = self.keys
        for period in range(1, min(MAX_PERIOD, self.stale) + 1):
            rounds = settings.repeats if period == 1 else settings.rounds
            rounds += period * rounds > undoubted
            length = period * rounds
            if len(keys) < length or keys[-length:] != keys[-period:] * rounds:
                continue
            if period > 1 and len(set(keys[-period:])) == 1:
                continue  # One call repeated answers to `repeats`, however high that is set.
            turns = f"over turns {self.turns[-length]} to {self.turns[-1]}"
            if period == 1:
                return f"called {self.tools[-1]} {rounds} times with the same arguments and result {turns}"
            return (
                f"repeated a cycle of {period} tool calls ({', '.join(self.tools[-period:])}) "
                f"{rounds} times with the same arguments and results {turns}"
            )
        return None

    def rut(self, settings: LoopSettings) -> str | None:
        """The same few calls in no fixed order, or a cycle longer than MAX_PERIOD."""
        keys = self.keys
        if self.stale < settings.stale_calls or keys.count(keys[-1]) < settings.rounds:
            return None
        # Going over earlier ground once is a check, and a fixed cycle has thresholds of its own.
        recent = keys[-min(self.stale, _HISTORY) :]
        if any(recent[period:] == recent[:-period] for period in range(1, min(MAX_PERIOD + 1, len(recent)))):
            return None
        if sum(keys.count(key) >= settings.rounds for key in recent) < min(settings.stale_calls, len(recent)):
            return None
        return (
            f"made {self.stale} tool calls in a row ({', '.join(dict.fromkeys(self.tools))}) that repeated "
            f"earlier arguments and results over turns {self.stale_since} to {self.turns[-1]}"
        )
