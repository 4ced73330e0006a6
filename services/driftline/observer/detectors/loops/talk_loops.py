"""Loops of talk: agents that repeat themselves, or say nothing, while nobody adds anything."""

from typing import Literal

import msgspec

from driftline.events.activity import Activity
from driftline.events.policy.loops import MAX_PERIOD
from driftline.observer.detector import Alarm
from driftline.observer.step import Step

# In a larger team, each agent keeps only its last message.
MANY_SPEAKERS = 64
_NAMED = 4
# New words: a repeat may have one in 50, and a rewording one in 8, or a single one.
_REPEAT_SHARE = 50
_REWORDING_SHARE = 8

Message = tuple[int, str]
"""An Activity's figures and words."""


class Part(msgspec.Struct, array_like=True, gc=False):
    """One agent's part in a stretch of talk."""

    turns: int = 0
    rewordings: int = 0


class TalkLoops(msgspec.Struct, omit_defaults=True, gc=False):
    said: dict[int, list[Message]] = msgspec.field(default_factory=dict)
    """Each seat's last few messages."""
    stretch: int = 0
    """Turns in a row that added little or nothing."""
    since: int = 0
    parts: dict[int, Part] = msgspec.field(default_factory=dict)
    names: list[str] = msgspec.field(default_factory=list)
    unsettled: int = 0
    """How many of the parts do not look stuck."""
    empty: int = 0
    empty_since: int = 0

    def interrupt(self) -> None:
        self.stretch = self.unsettled = self.empty = 0
        self.parts.clear()
        self.names.clear()


def observe(state: TalkLoops, step: Step, activity: Activity) -> Alarm | None:
    settings, number = step.policy.loops, step.number
    if activity.words is None:
        verdict = "repeat"
        if not state.empty:
            state.empty_since = number
        state.empty += 1
    else:
        earlier = state.said.pop(step.seat, None) or []
        # A newcomer has nothing of its own to repeat, but may echo the last speaker.
        heard = earlier or next(reversed(state.said.values()), [])[-1:]
        verdict = _compare(activity.figures, activity.words, heard)
        if not earlier and len(state.said) == MANY_SPEAKERS:
            state.said = {seat: said[-1:] for seat, said in state.said.items()}
        state.said[step.seat] = earlier
        earlier.append((activity.figures, activity.words))
        del earlier[: -MAX_PERIOD if len(state.said) <= MANY_SPEAKERS else -1]
        state.empty = 0
    if verdict == "news":
        state.interrupt()
        return None

    if not state.stretch:
        state.since = number
    state.stretch += 1
    part = state.parts.get(step.seat)
    if part is None:
        part = state.parts[step.seat] = Part()
        state.unsettled += 1
        if len(state.names) < _NAMED:
            state.names.append(step.turn.agent)
    state.unsettled += _is_stuck(part)
    part.turns += 1
    part.rewordings += verdict == "rewording"
    state.unsettled -= _is_stuck(part)

    if state.empty >= settings.empty_turns:
        what = f"said nothing {state.empty} times over turns {state.empty_since}"
    elif state.stretch < settings.repeated_messages or state.unsettled or state.empty == state.stretch:
        return None
    else:
        what = f"repeated earlier messages and added nothing over turns {state.since}"
    return Alarm(f"{_who(state)} {what} to {number}.", first_turn=state.since)


def _is_stuck(part: Part) -> bool:
    """An agent that keeps bringing even one new word is working through a list."""
    return part.turns >= 2 and 2 * part.rewordings < part.turns


def _compare(figures: int, sketch: str, earlier: list[Message]) -> Literal["repeat", "rewording", "news"]:
    comparable = [int(words, 16) for other_figures, words in earlier if other_figures == figures]
    if not comparable:
        return "news"
    words = int(sketch, 16)
    size = words.bit_count()
    unheard, alike, close = words, False, False
    for other in comparable:
        unheard &= ~other
        shared, larger = (words & other).bit_count(), max(size, other.bit_count())
        close = close or 3 * shared >= 2 * larger or (words ^ other).bit_count() <= 1
        alike = alike or 2 * shared >= larger
    new = unheard.bit_count()
    if close and new <= size // _REPEAT_SHARE:
        return "repeat"
    return "rewording" if (close or alike) and new <= max(1, size // _REWORDING_SHARE) else "news"


def _who(state: TalkLoops) -> str:
    others = len(state.parts) - len(state.names)
    *first, last = sorted(state.names) + ([f"{others} more"] if others else [])
    return f"{', '.join(first)} and {last}" if first else last
