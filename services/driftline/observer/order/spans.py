"""Turns made from spans have no number: they wait in the reorder window until they are whole.

Spans of one trace reach different gateways at different times, so this is where they are put together: a
step gets its agent's name, a request its execution, and a span that only wraps others makes no turn. What
arrives after its turn was folded is never dropped: it is folded late, or amends the run's counts and names.
"""

import msgspec
import orjson

from driftline.events.controls import BATCH_WINDOWS, FOR_EVER, WAITS
from driftline.events.parsing import Arrival
from driftline.events.policy import SystemPolicy
from driftline.events.turn import Ending
from driftline.observer.blindness import why_hidden
from driftline.observer.order.span_calls import (
    make_turn,
    pair_calls,
    pair_leftovers,
    pair_lost_requests,
    result_hash,
)
from driftline.observer.order.span_tree import Node, Tree, make_node
from driftline.observer.order.span_twins import merge_twins, place_logged
from driftline.observer.order.span_waits import NO_PLACE_YET, Waits
from driftline.observer.order.span_window import Named, SpanWindow

REMEMBERED_SPANS = 64

_NODE_BYTES = 300
_MAX_UNNAMED = 32
_MAX_CARRIED = 64
_MAX_SPARE = 64
_MAX_ENDINGS = 8
_MAX_OPEN_CALLS = 8

Left = list[tuple[Node, Arrival] | Named | Ending]
"""What leaves the window, in the order that it is to be folded."""


def hold(window: SpanWindow, arrival: Arrival, count: int, rules: SystemPolicy, room: int) -> Left:
    """Takes the run's `count`th record, which is no duplicate. Returns what leaves to fit `room` bytes."""
    turn = arrival.turn
    assert turn.span is not None
    node = make_node(arrival, turn.span, count, rules)
    window.waiting.append(node)
    window.size += _size(node)
    window.executes |= node.role == "tool"
    window.logs |= node.logged
    window.system = window.system or turn.system
    window.several |= turn.system != window.system
    most = rules.lifecycle.reorder_turns
    if len(window.waiting) <= most and window.size <= room:
        return []
    waits, named = _settle(window, rules)
    # Down to half, so that a long burst is not settled again for each record.
    queue = waits.in_order()
    size, leaving = window.size, 0
    while leaving < len(queue) and (len(queue) - leaving > most // 2 or size > room // 2):
        size -= _size(queue[leaving][1])
        leaving += 1
    return [*named, *_leave(window, queue[:leaving], rules)]


def release(window: SpanWindow, arrivals: int, windows: int, rules: SystemPolicy) -> Left:
    """What can be folded, now that the run's first `arrivals` records have waited for so many windows."""
    for each in WAITS:
        if each <= windows:
            window.waited[each] = max(window.waited.get(each, 0), arrivals)
    waits, named = _settle(window, rules)
    window.awaits, window.open_calls = 0, []
    if windows >= FOR_EVER:
        return [*named, *_leave(window, waits.in_order(), rules), *_ending(window)]
    for node in waits.open_calls()[:_MAX_OPEN_CALLS]:
        window.open_calls.append((node.count, node.agent, orjson.loads(node.body or b"")["tool"]["name"]))
    return [*named, *_leave(window, _ready(window, waits), rules)]


def longest_wait(window: SpanWindow) -> int:
    """In reorder windows. What waits for a result has no limit, and does not count."""
    fresh = window.waiting and not window.has_waited(window.waiting[-1].count, 1)
    return max(window.awaits, 1 if fresh else 0)


def _ready(window: SpanWindow, waits: Waits) -> list[tuple[int, Node]]:
    queue = waits.in_order()
    # Another exporter's batch may hold earlier spans.
    least = BATCH_WINDOWS if window.several else 1
    placed = [(place, node) for place, node in queue if place != NO_PLACE_YET]
    ripe = {node.count for _, node in placed if window.has_waited(max(node.count, node.answer_count), least)}
    cutoff = max((place for place, node in placed if node.count in ripe and node.makes_turn), default=-1)
    doubts = {node.id: doubt for _, node in reversed(placed) if (doubt := waits.doubt(node)) is not None}
    spare = [node.count for _, node in placed if node.body is not None and not node.makes_turn][-_MAX_SPARE:]
    leaving, blocked, overtaken = [], False, False
    for place, node in queue:
        doubt = doubts.get(node.id) if node.makes_turn or node.is_root else None
        if place == NO_PLACE_YET:
            node.parked = window.has_waited(node.count, 1) and not blocked
        elif node.count in spare:
            continue
        elif node.count not in ripe and place > cutoff:
            window.awaits = max(window.awaits, least)
            overtaken |= node.makes_turn
        elif doubt is not None and not window.has_waited(doubt.since, doubt.windows):
            # What follows keeps its place for a batch. Beyond that, a loop must not wait on a maybe.
            fresh = not window.has_waited(doubt.since, BATCH_WINDOWS)
            blocked |= fresh
            node.parked |= not blocked
            if doubt.windows < FOR_EVER or fresh:
                window.awaits = max(
                    window.awaits, doubt.windows if doubt.windows < FOR_EVER else BATCH_WINDOWS
                )
                overtaken = True
            elif node.is_open:
                node.hidden = node.hidden or "hidden_calls"
        elif not blocked and not (overtaken and node.is_root):
            if doubt is not None and doubt.about not in (*window.in_vain, "name"):
                window.in_vain.append(doubt.about)
            leaving.append((place, node))
    return leaving


def _settle(window: SpanWindow, rules: SystemPolicy) -> tuple[Waits, list[Named]]:
    """Joins what belongs together, and takes the body from each record that makes no turn of its own."""
    nodes = window.remembered + window.waiting
    if window.logs:
        place_logged(nodes)
    tree = Tree(nodes)
    named = _name_agents(window, tree)
    named += merge_twins(window, tree)
    if any(step.role == "echo" for step in tree.steps):
        tree = Tree(nodes)
    for agent in tree.agents_with_steps():
        window.take_back(agent)
        agent.role = "scope"
    for request, answer in pair_calls(nodes, one_clock=not window.several):
        named += _join(window, request, answer, rules)
    for request, answer in pair_lost_requests(nodes):
        named += _join(window, request, answer, rules)
    window.size = sum(map(_size, window.waiting))
    return Waits(window, tree), named


def _name_agents(window: SpanWindow, tree: Tree) -> list[Named]:
    named = []
    for node in [*(each for each in window.remembered if each.stood_in), *window.waiting]:
        if not node.named and (name := tree.owner(node)) is not None:
            named += window.name(node, name)
    return named


def _join(window: SpanWindow, request: Node, answer: Node, rules: SystemPolicy) -> list[Named]:
    body, answer.body = answer.body, None
    wanted = request.is_open or (answer.role == "tool" and not answer.blind)
    window.answers = request.answered = True
    # An execution with another id may be that of a request which has yet to arrive.
    request.executed |= answer.role == "tool" and (
        answer.call in (None, request.call) or request.call is None
    )
    if not wanted:
        return []
    request.answered_blind = answer.blind
    request.answer_ns, request.answer_count = answer.end_ns, answer.count
    if body is None:
        # The execution was folded without its request, which adds only its tokens, unless it shows more.
        if answer.turn and request.body is not None and not (answer.blind and not request.blind):
            window.amended.add_usage(request)
            request.body = request.answer = None
        elif answer.turn:
            window.take_back(answer)
        window.in_vain.clear()
    elif request.body is not None:
        request.answer = body
        if not answer.blind:
            request.readable, request.hidden = True, None
    elif (result := result_hash(body, rules)) is not None and len(window.carried) < _MAX_CARRIED:
        window.carried.append(result)
        window.in_vain.clear()
    if answer.role != "tool" or answer.named == request.named:
        return []
    return window.name(request, answer.agent) if answer.named else window.name(answer, request.agent)


def _leave(window: SpanWindow, leaving: list[tuple[int, Node]], rules: SystemPolicy) -> Left:
    left: Left = []
    for place, node in leaving:
        if node.makes_turn:
            left.append((node, _turn_of(window, node, place, rules)))
        if node.role == "model":
            window.started_ns = max(window.started_ns, node.start_ns)
        if node.ends_run:
            window.root_ns = node.end_ns
        if node.ending is not None:
            window.endings.append((NO_PLACE_YET - 1 if node.is_root else node.end_ns, *node.ending))
        window.endings = [each for each in window.endings if each[0] > window.started_ns][-_MAX_ENDINGS:]
        if (node.is_root and (node.is_agent or node.ending)) or window.ended:
            left += _ending(window)
        node.body = node.answer = None
        if node.role not in ("result", "prompt"):
            window.gone.append(node)
    counts = {node.count for _, node in leaving}
    window.waiting = [node for node in window.waiting if node.count not in counts]
    window.size = sum(map(_size, window.waiting))
    return left + _ending(window) if window.ended else left


def _turn_of(window: SpanWindow, node: Node, place: int, rules: SystemPolicy) -> Arrival:
    arrival = make_turn(node, node.body or b"", window.carried, rules)
    assert arrival.reading is not None
    node.readable, node.hidden = arrival.reading.readable, why_hidden(arrival.turn, arrival.reading)
    node.placed_ns = max(window.released_ns, node.end_ns) if place == NO_PLACE_YET else place
    window.overtaken = node.placed_ns < window.released_ns
    if window.overtaken:
        window.late += 1
        window.several = True
    window.released_ns = max(window.released_ns, node.placed_ns)
    window.carried = []
    window.note_name(node)
    return arrival


def _ending(window: SpanWindow) -> list[Ending]:
    """A step limit says more than the error that it raised, and the first error more than those it caused."""
    endings, window.endings = window.endings, []
    if not endings:
        return []
    _, how, error = min(endings, key=lambda each: (each[1] != "step_limit", each[0]))
    return [msgspec.convert({"how": how, "error": error}, Ending)]


def tidy(window: SpanWindow) -> None:
    """Once the turns that left have their numbers."""
    if window.several:
        for _, execution in pair_leftovers(window.gone):
            window.take_back(execution)
    forgotten, window.gone = window.gone[:-REMEMBERED_SPANS], window.gone[-REMEMBERED_SPANS:]
    unnamed = window.unnamed = [node for node in window.unnamed if node.stood_in and not node.named]
    for node in forgotten:
        if not node.stood_in or node.named:
            continue
        if unnamed and (unnamed[-1].top == node.top or len(unnamed) >= _MAX_UNNAMED):
            unnamed[-1].last_turn = node.turn
        else:
            unnamed.append(node)


def _size(node: Node) -> int:
    held = len(node.body or b"") + len(node.answer or b"")
    return _NODE_BYTES + len(node.ancestors) + 4 * len(node.agent) + held
