"""Where each waiting span belongs among its run's turns, and what it still waits for.

A turn's place follows from the spans alone, never from when they arrived. Time only limits the wait for a
span that may not exist. A request is never given up for the time that its tool takes.
"""

from bisect import bisect_left
from collections import defaultdict
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from driftline.events.controls import BATCH_WINDOWS, FOR_EVER, RETRY_WINDOWS
from driftline.observer.order.span_tree import Node, Tree
from driftline.observer.order.span_window import SpanWindow

NO_PLACE_YET = 2**64

_STEPS_AHEAD = 16
_began = attrgetter("start_ns")


class Doubt(NamedTuple):
    """A span that may be on its way."""

    about: str
    windows: int
    since: int
    """The arrival that gave reason to expect it."""


class Waits:
    def __init__(self, window: SpanWindow, tree: Tree) -> None:
        self._window = window
        self._tree = tree
        self._closers = {
            node.count: self._closer(node)
            for node in window.waiting
            if node.makes_turn and node.is_open and (window.executes or not node.lost)
        }

    def in_order(self) -> list[tuple[int, Node]]:
        """A step takes its place when the last of its calls is over, and they keep the model's order."""
        steps = defaultdict[bytes, int](int)
        for node in self._window.waiting:
            if node.makes_turn:
                steps[node.id] = max(steps[node.id], self._over_at(node))
        places = [(steps[node.id] if node.makes_turn else node.end_ns, node) for node in self._window.waiting]
        return sorted(places, key=lambda pair: (pair[0], pair[1].is_root, pair[1].end_ns, pair[1].count))

    def doubt(self, node: Node) -> Doubt | None:
        if not node.makes_turn:
            lone_root = node.is_root and node.is_agent and not self._tree.steps and not self._window.executes
            return Doubt("steps", BATCH_WINDOWS, node.count) if lone_root else None
        for doubt in (self._half(node), self._answer(node), self._request(node)):
            if doubt is not None and (doubt.windows == FOR_EVER or doubt.about not in self._window.in_vain):
                return doubt
        # Only in a run that has shown names on its agents' spans, so that no other run is delayed.
        if not node.named and self._tree.has_named_agents and not self._tree.chain(node)[1]:
            return Doubt("name", BATCH_WINDOWS, node.count)
        return None

    def open_calls(self) -> list[Node]:
        """The requests whose tools, by all that has arrived, are still running."""
        running = [
            node
            for node in self._window.waiting
            if node.makes_turn and node.is_request and not node.answered and self._is_running(node)
        ]
        # Of a call and one that its delegate made, it is the delegate's that hangs.
        latest = max((node.end_ns for node in running), default=0)
        return [node for node in running if node.end_ns == latest]

    def _over_at(self, node: Node) -> int:
        if node.count not in self._closers:
            return max(node.end_ns, node.answer_ns)
        closer = self._closers[node.count]
        return NO_PLACE_YET if closer is None else max(node.end_ns, node.answer_ns, closer.end_ns)

    def _closer(self, request: Node) -> Node | None:
        """The first span which shows that no answer will follow."""
        # In a run of several traces, the prompt that shows a hidden result may be the next trace's.
        closers = [
            root
            for root in self._roots
            if root.ends_run or (_encloses(root, request) and not request.answered)
        ]
        if not self._window.answers or request.answered or request.lost:
            closers += [step for step in self._following(request) if step.agent == request.agent][:1]
        # Some agents' spans end before their tools run, so it takes a further step to show.
        if (agent := self._ended_agent(request)) is not None:
            closers += self._steps_from(agent.end_ns)[:1]
        return min(closers, key=attrgetter("end_ns"), default=None)

    def _is_running(self, request: Node) -> bool:
        if self._closers[request.count] or self._ended_agent(request):
            return False
        later = self._following(request)
        if any(step.agent == request.agent or step.parent == request.parent for step in later):
            return False
        # Another agent's step may be the hand-off that was asked for, unless this tool is known to run.
        return request.tool in self._answered_tools or not later

    def _following(self, request: Node) -> list[Node]:
        return [step for step in self._steps_from(request.end_ns) if step.id != request.id]

    def _ended_agent(self, request: Node) -> Node | None:
        above = set(self._tree.chain(request)[0])
        agents = (
            agent
            for agent in self._agents
            if agent.id in above
            or (agent.agent == request.agent and self._tree.may_lie_beneath(request, agent))
        )
        return min(agents, key=attrgetter("end_ns"), default=None)

    def _steps_from(self, time_ns: int) -> list[Node]:
        at = bisect_left(self._steps, time_ns, key=_began)
        return self._steps[at : at + _STEPS_AHEAD]

    def _half(self, node: Node) -> Doubt | None:
        """A step's content and its span come from separate exporters, and so may an agent and its steps."""
        if node.role == "agent" and node.blind:
            return Doubt("steps", BATCH_WINDOWS, node.count)
        if not node.placed:
            return Doubt("span", BATCH_WINDOWS, node.count)
        # That content may hold the request for an execution, or the result that an execution hid.
        if node.role == "tool":
            lacking = [step for step in self._lacking_content if step.start_ns <= node.start_ns]
        elif node.is_open:
            lacking = [step for step in self._lacking_content if step.end_ns > node.end_ns]
        else:
            lacking = [node] if _lacks_content(node) else []
        if not lacking:
            return None
        # A visible execution can be judged alone, so it waits for no longer than a batch.
        certain = self._window.logs and (node.blind or node.role != "tool")
        return Doubt("content", FOR_EVER if certain else BATCH_WINDOWS, max(step.count for step in lacking))

    def _answer(self, node: Node) -> Doubt | None:
        """A request that seems to be over, though the batch with its answer may only have been overtaken."""
        if (closer := self._closers.get(node.count)) is None or node.lost:
            return None
        unasked = [each.count for each in self._unasked if node.end_ns < each.end_ns]
        since = max(node.count, closer.count, min(unasked, default=0))
        if node.answered or not self._window.answers:
            if unasked:
                return Doubt("answer", RETRY_WINDOWS, since)
            return (
                Doubt("answer", BATCH_WINDOWS, since)
                if closer.role == "model" and not node.answered
                else None
            )
        if not unasked and node.tool not in self._answered_tools:
            return None
        # An agent that went on had its answer, and this run shows its answers.
        went_on = unasked or any(step.agent == node.agent for step in self._following(node))
        return Doubt("result", FOR_EVER, since) if went_on else Doubt("answer", BATCH_WINDOWS, since)

    def _request(self, node: Node) -> Doubt | None:
        """An execution that no request has met, in a run whose requests can be seen."""
        if node.role != "tool" or not self._steps or any(step.blind for step in self._steps):
            return None
        if node.tool in self._requested_tools:
            return Doubt("request", RETRY_WINDOWS, node.count)
        return None if node.call is None else Doubt("request", BATCH_WINDOWS, node.count)

    @cached_property
    def _steps(self) -> list[Node]:
        return sorted(self._tree.steps, key=_began)

    @cached_property
    def _lacking_content(self) -> list[Node]:
        return [node for node in self._window.waiting if _lacks_content(node)][-_STEPS_AHEAD:]

    @cached_property
    def _agents(self) -> list[Node]:
        return [node for node in self._tree.spans if node.is_agent]

    @cached_property
    def _roots(self) -> list[Node]:
        return [node for node in self._agents if node.is_root]

    @cached_property
    def _unasked(self) -> list[Node]:
        """Answers to requests that have not arrived."""
        answers = (node for node in self._window.waiting if node.role in ("tool", "result"))
        return [node for node in answers if not node.answered and node.call is not None]

    @cached_property
    def _requested_tools(self) -> set[int | None]:
        return {node.tool for node in self._tree.nodes if node.is_request}

    @cached_property
    def _answered_tools(self) -> set[int | None]:
        return {node.tool for node in self._tree.nodes if node.is_request and node.answer_ns}


def _lacks_content(node: Node) -> bool:
    bare = node.hidden == "missing" and node.tool is None and not node.logged
    return bare and node.role == "model" and node.makes_turn


def _encloses(outer: Node, inner: Node) -> bool:
    return outer.start_ns <= inner.start_ns and inner.end_ns <= outer.end_ns
