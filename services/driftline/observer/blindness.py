"""What a run hid, lost or could not say, with the cure for each. A run with any of it is never `ok`."""

import msgspec

from driftline.events.outputs import Blind
from driftline.events.reading import Reading
from driftline.events.turn import REDACTED, Turn

# One call with no arguments and no result is a hand-off or a last word. This many could be a loop.
_LEAST_HIDDEN_CALLS = 4

CAUSES = {
    "missing": (
        "came without content",
        "Turn on content capture in the instrumentation; docs/connecting.md has the setting for each.",
    ),
    "redacted": (
        "came with content hidden",
        "Stop hiding content in the sender, and redact with the policy's `privacy` instead.",
    ),
    "truncated": (
        "came cut off",
        "Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT, or the sender's limit.",
    ),
    "hidden_calls": (
        "had a tool call that could not be compared",
        "Send each tool call's arguments and its result.",
    ),
    "unreadable": ("had nothing to read", "Send `output`, `belief` or `tool` with each turn."),
    "gap": (
        "never arrived",
        "Number turns from 1 with no holes, or leave `turn` out, and retry failed sends.",
    ),
    "lost": (
        "never left the sender, or could not be read there",
        "Read the sender's warnings, which name the full queue or the broken line.",
    ),
    "rejected": (
        "could not be accepted",
        "Correct the field that the reply or the dead letter names, and keep run ids unique across systems.",
    ),
}
"""What is said of the turns, and the cure."""

NO_TURNS = Blind(
    "no_turns",
    0,
    "No turn has been judged yet",
    "Wait for the run's first step. If it has taken one, instrument its model and tool calls.",
)


class Blindness(msgspec.Struct, omit_defaults=True, gc=False):
    counts: dict[str, int] = msgspec.field(default_factory=dict)
    """Turns, by cause."""
    cures: dict[str, str] = msgspec.field(default_factory=dict)
    """By cause, where the sender's own is known."""

    def add(self, cause: str, turns: int = 1, cure: str | None = None) -> None:
        self.counts[cause] = min(self.counts.get(cause, 0) + turns, 2**53)
        if cure is not None:
            self.cures.setdefault(cause, cure)

    def spots(self, further: dict[str, int], turns: int, readable: int) -> list[Blind]:
        """`further` is added to the counts."""
        if turns and readable * 2 >= turns and not self.counts and not any(further.values()):
            return []
        counts = {cause: self.counts.get(cause, 0) + further.get(cause, 0) for cause in CAUSES}
        if readable * 2 < turns:
            explained = sum(counts[cause] for cause in ("missing", "redacted", "truncated", "hidden_calls"))
            counts["unreadable"] = turns - readable - explained
        elif counts["hidden_calls"] < _LEAST_HIDDEN_CALLS:
            del counts["hidden_calls"]
        spots = [self._spot(cause, count) for cause, count in counts.items() if count > 0]
        return spots if spots or turns else [NO_TURNS]

    def _spot(self, cause: str, count: int) -> Blind:
        what, cure = CAUSES[cause]
        message = f"{count:,} {'turn' if count == 1 else 'turns'} {what}"
        return Blind(cause, count, message, self.cures.get(cause, cure))


def why_hidden(turn: Turn, reading: Reading) -> str | None:
    """The cause, if the turn held something that could not be judged."""
    tool, activity = turn.tool, reading.activity
    if reading.readable and (tool is None or (activity is not None and activity.call is not None)):
        return None
    if turn.content is not None:
        return turn.content
    if turn.output == REDACTED or (tool is not None and REDACTED in (tool.arguments, tool.result)):
        return "redacted"
    return None if tool is None else "hidden_calls"
