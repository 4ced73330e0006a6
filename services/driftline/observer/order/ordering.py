"""Puts a run's turns in order. Only a turn that was seen before is dropped."""

import msgspec

from driftline.events.controls import BATCH_WINDOWS
from driftline.events.hashing import hash_text
from driftline.events.parsing import Arrival, parse_turn
from driftline.events.policy import SystemPolicy
from driftline.events.turn import Ending, Turn
from driftline.observer.order import spans
from driftline.observer.order.repeats import Blocks, identity
from driftline.observer.order.span_window import Named, SpanWindow
from driftline.observer.recent import Recent

# A straggler from a gap older than these takes the next place instead of its own.
MAX_REMEMBERED_GAPS = 64

Placed = list[tuple[int, Arrival] | Named | Ending]


class Revision(msgspec.Struct, omit_defaults=True, gc=False):
    """What it takes to judge the turns after a gap again, should it be filled."""

    after: int
    """The last turn before the gap."""
    detectors: bytes
    """As they were then."""
    seated: int = 0
    """How many agents had spoken."""
    turns: list[tuple[int, bytes]] = msgspec.field(default_factory=list)
    size: int = 0


class Order(msgspec.Struct, omit_defaults=True, gc=False):
    arrivals: int = 0
    """Every record that reached the run, duplicates included. Controls refer to this count."""
    position: int = 0
    """The highest number that a turn was folded under."""
    last_number: int = 0
    """The highest number given by a sender. It trails `position` where other turns are mixed in."""
    early: dict[int, tuple[int, bytes]] = msgspec.field(default_factory=dict)
    """By number: the arrival and the body."""
    early_bytes: int = 0
    missing: list[tuple[int, int]] = msgspec.field(default_factory=list)
    event_ids: Recent | None = None
    """The identities of the latest turns."""
    blocks: Blocks | None = None
    unremembered: int = 0
    """Turns up to this number were folded by a release that kept only their numbers."""
    span_window: SpanWindow | None = None
    revision: Revision | None = None
    revised: int = 0
    """How many turns were judged again."""
    duplicates: int = 0
    gaps: int = 0
    filled: int = 0
    """Gaps whose turns came after all."""
    late_numbers: int = 0

    @property
    def waiting(self) -> bool:
        window = self.span_window
        return bool(self.early or self._suspects or (window and (window.waiting or window.endings)))

    @property
    def longest_wait(self) -> int:
        """For how many reorder windows the processor must keep time."""
        of_turns = BATCH_WINDOWS if self._suspects else 1 if self.early else 0
        return max(of_turns, spans.longest_wait(self.span_window) if self.span_window else 0)

    @property
    def late(self) -> int:
        return self.late_numbers + (self.span_window.late if self.span_window else 0)

    @property
    def held_bytes(self) -> int:
        return self.early_bytes + sum(
            each.size for each in (self.span_window, self.blocks, self.revision) if each
        )

    @property
    def _suspects(self) -> bool:
        return self.blocks is not None and bool(self.blocks.suspects)


def admit(order: Order, arrival: Arrival, rules: SystemPolicy) -> Placed:
    """What can be folded now. Each turn comes with its number."""
    order.arrivals += 1
    if (item := identity(arrival)) is None:
        return _settle_suspects(order, rules) + _place(order, arrival, rules)
    if (recent := order.event_ids) is None or (blocks := order.blocks) is None:
        recent, blocks = _memory(order)
    if blocks.resent:
        if item not in blocks.digests:
            blocks.hold(item, arrival.body)
            full = order.held_bytes > rules.lifecycle.reorder_bytes
            return _settle_suspects(order, rules) if blocks.is_whole or full else []
        placed = _settle_suspects(order, rules)
        blocks.resent = 0 if item in recent else item
        order.duplicates += 1
        return placed
    if item in blocks.digests and item not in recent:
        blocks.resent = item
        order.duplicates += 1
        return []
    return _place(order, arrival, rules) if _is_new(order, arrival.turn, item, recent, blocks) else []


def admit_notice(order: Order, arrival: Arrival) -> bool:
    """Whether a record that is no turn is new."""
    order.arrivals += 1
    return (item := identity(arrival)) is None or _memory(order)[0].add(item)


def release(order: Order, arrivals: int, windows: int, rules: SystemPolicy) -> Placed:
    """The run's first `arrivals` records have waited for so many reorder windows."""
    paused = windows >= BATCH_WINDOWS and arrivals >= order.arrivals
    placed = _settle_suspects(order, rules) if paused else []
    if order.span_window is not None:
        placed += _append(order, spans.release(order.span_window, arrivals, windows, rules))
    due = max((number for number, (count, _) in order.early.items() if count <= arrivals), default=0)
    for number in sorted(order.early):
        if number <= due and number in order.early:
            placed += _skip_to(order, number)
    return placed


def _memory(order: Order) -> tuple[Recent, Blocks]:
    if order.event_ids is None:
        order.event_ids = Recent()
    if order.blocks is None:
        order.blocks, order.unremembered = Blocks(), order.last_number
        for _, body in order.early.values():
            order.event_ids.add(identity(parse_turn(body)) or 0)
    return order.event_ids, order.blocks


def _is_new(order: Order, turn: Turn, item: int, recent: Recent, blocks: Blocks) -> bool:
    # The last release kept only a turn's number, or its id.
    if (number := turn.turn) is not None:
        known = number <= order.unremembered and _gap_of(order, number) is None
    else:
        known = turn.event_id is not None and hash_text(turn.event_id) in recent
    # Not `item in recent`, which costs a call on every turn.
    if known or item in recent.new or (recent.old and item in recent.old):
        order.duplicates += 1
        return False
    recent.add(item)
    blocks.add(item)
    return True


def _settle_suspects(order: Order, rules: SystemPolicy) -> Placed:
    if order.blocks is None or not order.blocks.resent:
        return []
    duplicates, others = order.blocks.settle()
    order.duplicates += duplicates
    placed: Placed = []
    for item, body in others:
        arrival = parse_turn(body)
        if _is_new(order, arrival.turn, item, *_memory(order)):
            placed += _place(order, arrival, rules)
    return placed


def _place(order: Order, arrival: Arrival, rules: SystemPolicy) -> Placed:
    number = arrival.turn.turn
    if number is None and arrival.turn.span is not None:
        window = order.span_window = order.span_window or SpanWindow()
        room = rules.lifecycle.reorder_bytes - order.held_bytes + window.size
        return _append(order, spans.hold(window, arrival, order.arrivals, rules, room))
    if number is not None and order.missing and _fills_gap(order, number):
        return [(number, arrival)]
    # A number that is taken was counted afresh, or by another agent.
    if number is None or number <= order.position + 1 or number in order.early:
        if number is not None and number > order.last_number and number not in order.early:
            order.last_number = number
        order.position += 1
        return [(order.position, arrival), *_drain(order)] if order.early else [(order.position, arrival)]

    order.early[number] = (order.arrivals, arrival.body)
    order.early_bytes += len(arrival.body)
    placed: Placed = []
    limits = rules.lifecycle
    while order.early and (
        len(order.early) > limits.reorder_turns or order.held_bytes > limits.reorder_bytes
    ):
        placed += _skip_to(order, min(order.early))
    return placed


def _append(order: Order, left: spans.Left) -> Placed:
    placed: Placed = []
    for each in left:
        if isinstance(each, tuple):
            node, arrival = each
            node.turn = order.position = order.position + 1
            placed += [(order.position, arrival), *_drain(order)]
        else:
            placed.append(each)
    if order.span_window is not None and (left or len(order.span_window.gone) > spans.REMEMBERED_SPANS):
        spans.tidy(order.span_window)
    return placed


def _drain(order: Order) -> Placed:
    placed: Placed = []
    while (held := order.early.pop(order.position + 1, None)) is not None:
        order.last_number = order.position = order.position + 1
        order.early_bytes -= len(held[1])
        placed.append((order.position, parse_turn(held[1])))
    return placed


def _skip_to(order: Order, number: int) -> Placed:
    order.gaps += number - order.position - 1
    order.missing.append((order.position + 1, number - 1))
    del order.missing[:-MAX_REMEMBERED_GAPS]
    order.position = number - 1
    return _drain(order)


def _gap_of(order: Order, number: int) -> int | None:
    return next((at for at, (first, last) in enumerate(order.missing) if first <= number <= last), None)


def _fills_gap(order: Order, number: int) -> bool:
    if (at := _gap_of(order, number)) is None:
        return False
    first, last = order.missing[at]
    rest = [(low, high) for low, high in ((first, number - 1), (number + 1, last)) if low <= high]
    order.missing[at : at + 1] = rest
    del order.missing[:-MAX_REMEMBERED_GAPS]
    order.late_numbers += 1
    order.filled += 1
    return True
