"""Puts a run's turns in order, and drops those seen before. The first of a number wins."""

import msgspec

from driftline.events.hashing import hash_text
from driftline.events.parsing import Arrival, parse_turn
from driftline.events.policy import SystemPolicy
from driftline.observer.order import spans
from driftline.observer.recent import Recent

# A straggler from a gap older than these counts as a duplicate instead of as late.
MAX_REMEMBERED_GAPS = 64

Placed = list[tuple[int, Arrival]]


class Order(msgspec.Struct, omit_defaults=True, gc=False):
    arrivals: int = 0
    """Every turn that reached the run, duplicates included. Controls refer to this count."""
    position: int = 0
    """The number of the last turn folded."""
    last_number: int = 0
    """The last number given by a sender. It trails `position` where unnumbered turns are mixed in."""
    early: dict[int, tuple[int, bytes]] = msgspec.field(default_factory=dict)
    """By number: the arrival and the body."""
    early_bytes: int = 0
    missing: list[tuple[int, int]] = msgspec.field(default_factory=list)
    event_ids: Recent | None = None
    span_window: spans.SpanWindow | None = None
    duplicates: int = 0
    gaps: int = 0
    late_numbers: int = 0

    @property
    def waiting(self) -> bool:
        return bool(self.early) or (self.span_window is not None and bool(self.span_window.waiting))

    @property
    def late(self) -> int:
        return self.late_numbers + (self.span_window.late if self.span_window else 0)


def admit(order: Order, arrival: Arrival, rules: SystemPolicy) -> Placed:
    """The turns that can be folded now, each with its number."""
    order.arrivals += 1
    turn, limits = arrival.turn, rules.lifecycle
    if turn.event_id is not None:
        if order.event_ids is None:
            order.event_ids = Recent()
        if not order.event_ids.add(hash_text(turn.event_id)):
            order.duplicates += 1
            return []

    number = turn.turn
    if number is None:
        if turn.span is None:
            return _append(order, [arrival])
        if order.span_window is None:
            order.span_window = spans.SpanWindow()
        room = limits.reorder_bytes - order.early_bytes
        return _append(order, spans.hold(order.span_window, arrival, order.arrivals, rules, room))
    if number <= order.last_number or number in order.early:
        _count_straggler(order, number)
        return []
    if number <= order.position + 1:
        if number > order.last_number + 1:
            _note_missing(order, order.last_number + 1, number - 1)
        order.last_number = number
        order.position += 1
        placed = [(order.position, arrival)]
        return placed + _drain(order) if order.early else placed

    order.early[number] = (order.arrivals, arrival.body)
    order.early_bytes += len(arrival.body)
    room = limits.reorder_bytes - (order.span_window.size if order.span_window else 0)
    placed = []
    while order.early and (len(order.early) > limits.reorder_turns or order.early_bytes > room):
        placed += _skip_to(order, min(order.early))
    return placed


def release(order: Order, arrivals: int, rules: SystemPolicy) -> Placed:
    """Stops waiting on behalf of the run's first `arrivals` records."""
    placed = _append(order, spans.release(order.span_window, arrivals, rules)) if order.span_window else []
    due = max((number for number, (count, _) in order.early.items() if count <= arrivals), default=0)
    for number in sorted(order.early):
        if number <= due and number in order.early:
            placed += _skip_to(order, number)
    return placed


def _append(order: Order, arrivals: list[Arrival]) -> Placed:
    placed = []
    for arrival in arrivals:
        order.position += 1
        placed.append((order.position, arrival))
        if order.early:
            placed += _drain(order)
    return placed


def _drain(order: Order) -> Placed:
    placed = []
    while (held := order.early.pop(order.position + 1, None)) is not None:
        order.last_number = order.position = order.position + 1
        order.early_bytes -= len(held[1])
        placed.append((order.position, parse_turn(held[1])))
    return placed


def _skip_to(order: Order, number: int) -> Placed:
    order.gaps += number - order.position - 1
    _note_missing(order, order.position + 1, number - 1)
    order.position = number - 1
    return _drain(order)


def _note_missing(order: Order, first: int, last: int) -> None:
    order.missing.append((first, last))
    del order.missing[:-MAX_REMEMBERED_GAPS]


def _count_straggler(order: Order, number: int) -> None:
    for index, (first, last) in enumerate(order.missing):
        if first <= number <= last:
            rest = [(low, high) for low, high in ((first, number - 1), (number + 1, last)) if low <= high]
            order.missing[index : index + 1] = rest
            del order.missing[:-MAX_REMEMBERED_GAPS]
            order.late_numbers += 1
            return
    order.duplicates += 1
