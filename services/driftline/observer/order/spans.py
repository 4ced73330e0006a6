"""Turns made from spans have no number: they wait in the reorder window and leave it by end time.

Spans of one trace reach different gateways at different times, so this is where they are put together: a
step gets its agent's name, a request its execution, and a span that only wraps others makes no turn.
"""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from driftline.events.parsing import Arrival
from driftline.events.policy import SystemPolicy
from driftline.observer.order.span_calls import make_turn, pair_calls, pair_lost_requests, result_hash
from driftline.observer.order.span_tree import Node, Tree, make_node

REMEMBERED_SPANS = 32
# In reorder windows: enough for an exporter's next batch, 5 s on.
NEXT_BATCH_PASSES = 3
# A run whose tools have spans of their own is worth waiting for while a slow one runs.
EXECUTION_PASSES = 30

_NODE_BYTES = 250
_MAX_NAMES = 32
_MAX_CARRIED = 64


class SpanWindow(msgspec.Struct, omit_defaults=True, gc=False):
    waiting: list[Node] = msgspec.field(default_factory=list)
    """The processor times the window while this is not empty."""
    size: int = 0
    """Bytes held."""
    gone: list[Node] = msgspec.field(default_factory=list)
    """The latest to have left, without their bodies."""
    released_ns: int = 0
    root_ns: int | None = None
    late: int = 0
    passed_at: int = 0
    """The latest arrival when a window was last counted. A release for an earlier one overlaps it."""
    executes: bool = False
    """A tool's own span has been seen."""
    carried: list[int] = msgspec.field(default_factory=list)
    """Results that came after their request had left. The next turn counts them as evidence."""
    stand_ins: dict[str, bool] = msgspec.field(default_factory=dict)
    """Names under which turns left for want of a better, and whether each must stay in the summary."""
    late_names: list[str] = msgspec.field(default_factory=list)
    """The agents that those turns later proved to be."""

    @property
    def ended(self) -> bool:
        return self.root_ns is not None and self.root_ns >= self.released_ns


def hold(window: SpanWindow, arrival: Arrival, count: int, rules: SystemPolicy, room: int) -> list[Arrival]:
    """Takes the run's `count`th record, which is no duplicate. Returns what leaves to fit `room` bytes."""
    assert arrival.turn.span is not None
    node = make_node(arrival, arrival.turn.span, count)
    window.waiting.append(node)
    window.size += _size(node)
    window.executes = window.executes or node.role == "tool"
    most = rules.lifecycle.reorder_turns
    if len(window.waiting) <= most and window.size <= room:
        if node.end_ns < window.released_ns and len(window.waiting) == 1:
            _settle(window, rules)  # A straggler is counted at once.
        return []
    _settle(window, rules)
    # Down to half, so that a long burst is not settled again for each record.
    queue = _in_order(window.waiting)
    size, leaving = window.size, 0
    while leaving < len(queue) and (len(queue) - leaving > most // 2 or size > room // 2):
        size -= _size(queue[leaving][1])
        leaving += 1
    return _leave(window, queue[:leaving], rules)


def release(window: SpanWindow, arrivals: int, rules: SystemPolicy) -> list[Arrival]:
    """The turns among the run's first `arrivals` records, and any that ended before them, in order."""
    if all(node.count > arrivals for node in window.waiting):
        return []
    tree = _settle(window, rules)
    queue = _in_order(window.waiting)
    cutoff = max((end_ns for end_ns, node in queue if node.count <= arrivals and node.body), default=-1)
    due = [(end_ns, node) for end_ns, node in queue if end_ns <= cutoff or node.count <= arrivals]
    parked = _parked([node for _, node in due], tree, window.executes)
    if whole_window := arrivals >= window.passed_at:
        window.passed_at = max(node.count for node in window.waiting)
    leaving = []
    blocked = False
    for end_ns, node in due:
        if node.id in parked and node.role != "result":
            node.passes = max(1, node.passes + whole_window)
        elif blocked or _awaits_name(node, tree):
            # What follows must not overtake it. An agent's name is no reason to reorder a run.
            blocked = True
            node.passes = max(1, node.passes + whole_window)
        else:
            leaving.append((end_ns, node))
    return _leave(window, leaving, rules)


def agent_names(window: SpanWindow | None, seats: Iterable[str]) -> list[str]:
    """The run's agents, with a stand-in replaced once every turn that bore it has proved to be another's."""
    if window is None or not window.late_names:
        return list(seats)
    unclaimed = {node.agent for node in window.gone if _bears_stand_in(node)}
    names = []
    for name in seats:
        if window.stand_ins.get(name, True) or name in unclaimed:
            names.append(name)
        if name in window.stand_ins:
            names += window.late_names
    return list(dict.fromkeys(names + window.late_names))


def _settle(window: SpanWindow, rules: SystemPolicy) -> Tree:
    """Takes the body from each waiting record that proves to make no turn of its own."""
    nodes = window.gone + window.waiting
    tree = Tree(nodes)
    _name_agents(window, tree)
    _drop_echoes(window, tree)
    for agent in tree.agents_with_steps():
        agent.role, agent.body = "scope", None
    for pair in (pair_calls, pair_lost_requests):
        for request, answer in pair(nodes):
            _join(window, request, answer, rules)
    for node in window.waiting:
        is_turn = node.body is not None and node.role != "result"
        if is_turn and not node.passes and max(node.end_ns, node.answer_ns) < window.released_ns:
            window.late += 1
            node.body = node.answer = None
    window.size = sum(map(_size, window.waiting))
    return tree


def _name_agents(window: SpanWindow, tree: Tree) -> None:
    for node in window.gone:
        if _bears_stand_in(node) and (name := tree.owner(node)) is not None:
            node.agent, node.named = name, True
            if name not in window.late_names and len(window.late_names) < _MAX_NAMES:
                window.late_names.append(name)
    for node in window.waiting:
        if not node.named and (name := tree.owner(node)) is not None:
            node.agent, node.named = name, True


def _drop_echoes(window: SpanWindow, tree: Tree) -> None:
    """Of the spans of one call, the innermost that has content makes the turn."""
    echoes = [
        inner if inner.blind and inner.body and outer.body and not outer.blind else outer
        for inner in tree.spans
        if inner.role in ("model", "tool")
        for outer in tree.wrappers(inner)
    ]
    ids = {echo.id for echo in echoes if echo.body is not None and not echo.answered}
    for node in window.waiting:
        if node.id in ids and node.role != "result":
            node.body = None
            node.role = "result" if node.role == "request" else "echo"


def _join(window: SpanWindow, request: Node, answer: Node, rules: SystemPolicy) -> None:
    body, answer.body = answer.body or b"", None
    if request.body is None:
        if (result := result_hash(body, rules)) is not None and len(window.carried) < _MAX_CARRIED:
            window.carried.append(result)
        return
    request.answer = body
    if answer.role == "tool":
        request.answer_ns = answer.end_ns
        if answer.named and not request.named:
            request.agent, request.named = answer.agent, True


def _in_order(nodes: list[Node]) -> list[tuple[int, Node]]:
    """A step ends with the last of its tools, and its calls keep the order in which the model made them."""
    ends = defaultdict[bytes, int](int)
    for node in nodes:
        ends[node.id] = max(ends[node.id], node.end_ns, node.answer_ns)
    return sorted(((ends[node.id], node) for node in nodes), key=lambda pair: (pair[0], pair[1].count))


def _parked(due: list[Node], tree: Tree, executes: bool) -> set[bytes]:
    """The spans that wait on for another span, while later ones go ahead."""
    executed = {node.tool for node in tree.spans if node.role == "tool" or node.answer_ns}
    closed = {node.id for node in due if node.is_agent}
    run_ended = any(node.ends_run for node in due)
    latest_start = defaultdict[str, int](int)
    for node in due:
        if node.role == "model":
            latest_start[node.agent] = max(latest_start[node.agent], node.start_ns or node.end_ns - 1)
    parked = set()
    for node in due:
        if node.body is None:
            continue
        if (node.is_request or (node.lost and executes)) and not node.answered:
            # A handoff is a tool that never runs: another agent's step follows in its place.
            handed_off = node.tool not in executed and any(
                step.start_ns >= node.end_ns > node.start_ns for step in tree.steps_beside(node)
            )
            slow_tool = executes and not (node.lost or handed_off)
            moved_on = latest_start[node.agent] >= node.end_ns > node.start_ns
            over = moved_on or run_ended or closed.intersection(tree.chain(node)[0])
            if not over and node.passes < (EXECUTION_PASSES if slow_tool else NEXT_BATCH_PASSES):
                parked.add(node.id)
        # Its steps may be in another service, whose exporter has yet to send them.
        elif node.role == "agent" and node.blind and node.passes < NEXT_BATCH_PASSES:
            parked.add(node.id)
    return parked


def _awaits_name(node: Node, tree: Tree) -> bool:
    """Only in a run that has shown names on its agents' spans, so that no other run is delayed."""
    if node.named or node.body is None or node.role == "result" or node.passes >= NEXT_BATCH_PASSES:
        return False
    return tree.has_named_agents and not tree.chain(node)[1]


def _leave(window: SpanWindow, leaving: list[tuple[int, Node]], rules: SystemPolicy) -> list[Arrival]:
    turns = []
    for end_ns, node in leaving:
        if node.ends_run:
            window.root_ns = node.end_ns
        if node.body is not None and node.role != "result":
            turns.append(make_turn(node, node.body, window.carried, rules))
            window.carried = []
            window.released_ns = max(window.released_ns, end_ns)
            _note_name(window, node)
        node.body = node.answer = None
        if node.role != "result":
            window.gone.append(node)
    left = {node.count for _, node in leaving}
    window.waiting = [node for node in window.waiting if node.count not in left]
    window.size = sum(map(_size, window.waiting))
    _forget(window)
    return turns


def _note_name(window: SpanWindow, node: Node) -> None:
    if not node.named:
        node.stood_in = True
        if len(window.stand_ins) < _MAX_NAMES:
            window.stand_ins.setdefault(node.agent, False)
    elif node.agent in window.stand_ins:
        window.stand_ins[node.agent] = True


def _forget(window: SpanWindow) -> None:
    forgotten, window.gone = window.gone[:-REMEMBERED_SPANS], window.gone[-REMEMBERED_SPANS:]
    # A turn that is forgotten without a name shares the fate of a remembered one with the same top ancestor.
    tops = {node.top for node in window.gone if _bears_stand_in(node)}
    for node in forgotten:
        if _bears_stand_in(node) and node.top not in tops and node.agent in window.stand_ins:
            window.stand_ins[node.agent] = True


def _bears_stand_in(node: Node) -> bool:
    return node.stood_in and not node.named


def _size(node: Node) -> int:
    return (
        _NODE_BYTES
        + len(node.ancestors)
        + 4 * len(node.agent)
        + len(node.body or b"")
        + len(node.answer or b"")
    )
