"""Turns made from spans have no number: they wait in the reorder window and leave it by end time."""

import msgspec

from driftline.events.parsing import Arrival, parse_turn
from driftline.events.policy.lifecycle import LifecycleSettings


class SpanWindow(msgspec.Struct, omit_defaults=True, gc=False):
    waiting: list[tuple[int, int, bytes]] = msgspec.field(default_factory=list)
    """End time, arrival and body. The processor times the window while this is not empty."""
    size: int = 0
    """Bytes held."""
    released_ns: int = 0
    late: int = 0


def hold(
    window: SpanWindow, arrival: Arrival, count: int, limits: LifecycleSettings, room: int
) -> list[Arrival]:
    """Takes the run's `count`th record, which is no duplicate. Returns what leaves to fit `room` bytes."""
    end_ns = arrival.turn.span.end_ns if arrival.turn.span else 0
    if end_ns < window.released_ns:
        window.late += 1
        return []
    window.waiting.append((end_ns, count, arrival.body))
    window.size += len(arrival.body)
    if len(window.waiting) > limits.reorder_turns or window.size > room:
        return release(window, count)
    return []


def release(window: SpanWindow, arrivals: int) -> list[Arrival]:
    """The turns among the run's first `arrivals` records, and any that ended before them, in order."""
    due = [end_ns for end_ns, count, _ in window.waiting if count <= arrivals]
    if not due:
        return []
    window.released_ns = max(due)
    leaving = sorted(held for held in window.waiting if held[0] <= window.released_ns)
    window.waiting = [held for held in window.waiting if held[0] > window.released_ns]
    window.size -= sum(len(body) for _, _, body in leaving)
    return [parse_turn(body) for _, _, body in leaving]
