"""Who lies beneath whom, among the spans of a run that have arrived so far."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

import msgspec

from driftline.events.hashing import hash_text
from driftline.events.parsing import Arrival
from driftline.events.policy import SystemPolicy
from driftline.events.span import Role, Span
from driftline.observer.reading.usage import read_usage, turn_cost

_ID_BYTES = 8
_MAX_CHAIN = 64


class Node(msgspec.Struct, omit_defaults=True, gc=False):
    """One record made from a span."""

    role: Role | Literal["echo"]
    """An echo is a second span for a call that another span already stands for."""
    id: bytes
    start_ns: int
    end_ns: int
    agent: str
    named: bool = True
    stood_in: bool = False
    """Its turn left the window before its agent was known."""
    ancestors: bytes = b""
    """Their ids, joined."""
    rooted: bool = False
    ends_run: bool = False
    blind: bool = False
    lost: bool = False
    """A model step whose output, and with it any request for a tool, fell to a limit on its span."""
    tool: int | None = None
    call: int | None = None
    """Hashes of the tool's name and of the call's id."""
    answered: bool = False
    """A request has met its execution, or an execution its request."""
    count: int = 0
    """Which of the run's arrivals it was."""
    body: bytes | None = None
    """None once it has left the window, or if it makes no turn."""
    answer: bytes | None = None
    """The body of the execution that was joined to this request."""
    answer_ns: int = 0
    """When the span that answered it ended."""
    answer_count: int = 0
    executed: bool = False
    """What answered it was the tool's own span."""
    answered_blind: bool = False
    """Its execution hid the result, which the next prompt may yet show."""
    logged: bool = False
    """Made from a log record."""
    placed: bool = True
    """False for a log record whose span has yet to give it its times and ancestors."""
    response: int | None = None
    twin: bytes = b""
    """For an echo, the id of the span that stands for its call."""
    tokens: int | None = None
    cost_usd: float | None = None
    ending: tuple[str, str | None] | None = None
    parked: bool = False
    """Later turns have been let past it."""
    turn: int = 0
    """The number under which it was folded."""
    last_turn: int = 0
    """Forgotten turns up to this one share its agent."""
    placed_ns: int = 0
    hidden: str | None = None
    """Why its turn could not be judged."""
    readable: bool = True

    @property
    def makes_turn(self) -> bool:
        return self.body is not None and self.role not in ("result", "prompt")

    @property
    def is_open(self) -> bool:
        """A request, or a step that lost its request, for which a result may still come."""
        return (self.is_request or self.lost) and (not self.answered or self.answered_blind)

    @property
    def is_root(self) -> bool:
        return self.ends_run or (self.rooted and not self.ancestors)

    @property
    def is_request(self) -> bool:
        return self.tool is not None and self.role in ("model", "request")

    @property
    def parent(self) -> bytes:
        return self.ancestors[:_ID_BYTES]

    @property
    def top(self) -> bytes:
        return self.ancestors[-_ID_BYTES:]

    @property
    def is_agent(self) -> bool:
        return self.role in ("agent", "scope")


def make_node(arrival: Arrival, span: Span, count: int, rules: SystemPolicy) -> Node:
    turn = arrival.turn
    return Node(
        role=span.role,
        id=bytes.fromhex(span.id) if span.id else count.to_bytes(_ID_BYTES + 1),
        start_ns=span.start_ns,
        end_ns=span.end_ns,
        agent=turn.agent,
        named=span.named,
        ancestors=bytes.fromhex("".join(span.ancestors)),
        rooted=span.rooted,
        ends_run=span.ends_run,
        blind=turn.content is not None,
        lost=span.role == "model" and turn.content == "truncated" and turn.tool is None and not turn.output,
        tool=None if turn.tool is None else hash_text(turn.tool.name),
        call=None if span.call_id is None else hash_text(span.call_id),
        answered=span.answered,
        logged=span.logged,
        placed=not span.logged,
        response=None if span.response_id is None else hash_text(span.response_id),
        tokens=None if turn.tokens is None else read_usage(turn.tokens).total,
        cost_usd=turn_cost(turn, turn.model, rules),
        ending=None if turn.ending is None else (turn.ending.how, turn.ending.error),
        count=count,
        readable=turn.content is None,
        hidden=turn.content,
        body=None if span.role == "scope" else arrival.body,
    )


class Tree:
    def __init__(self, nodes: list[Node]) -> None:
        # Further requests and results share the id of the model step that they came with.
        self.nodes = nodes
        self.spans = [node for node in nodes if node.role not in ("request", "result", "prompt")]
        self.steps = [node for node in self.spans if node.role == "model"]
        self._by_id = {node.id: node for node in self.spans}
        self._by_id |= {node.id: node for node in self.steps}
        self._parents = {node.parent for node in self.spans}
        self._named_agents = [node for node in self.spans if node.is_agent and node.named]
        self._steps = defaultdict[bytes, list[Node]](list)
        for node in self.steps:
            if node.parent:
                self._steps[node.parent].append(node)
        self._chains: dict[bytes, tuple[list[bytes], bool]] = {}

    @property
    def has_named_agents(self) -> bool:
        return bool(self._named_agents)

    def find(self, span_id: bytes) -> Node | None:
        return self._by_id.get(span_id)

    def chain(self, node: Node) -> tuple[list[bytes], bool]:
        """The ids above a span, from its parent up, and whether they reach the root."""
        if (known := self._chains.get(node.id)) is None:
            ids: list[bytes] = []
            link = node
            while True:
                joined = link.ancestors
                ids += [joined[at : at + _ID_BYTES] for at in range(0, len(joined), _ID_BYTES)]
                if link.rooted or not joined or len(ids) >= _MAX_CHAIN or ids[-1] not in self._by_id:
                    break
                link = self._by_id[ids[-1]]
            known = self._chains[node.id] = (ids, link.rooted)
        return known

    def above(self, node: Node) -> Iterator[Node]:
        for each in self.chain(node)[0]:
            if (found := self._by_id.get(each)) is not None and found is not node:
                yield found

    def steps_beside(self, node: Node) -> list[Node]:
        """The model steps that share a span's parent."""
        return self._steps.get(node.parent, [])

    def may_lie_beneath(self, node: Node, agent: Node) -> bool:
        """Where a span between the two is missing, time decides, unless their ancestors show them apart."""
        if node is agent or not 0 < agent.start_ns <= node.start_ns <= node.end_ns <= agent.end_ns:
            return False
        # Traceloop's LangChain instrumentor hangs an agent's span beside its steps.
        if node.role == "model" and node.named and node.agent == agent.agent:
            return True
        ids, rooted = self.chain(node)
        return not rooted and {node.id, *ids}.isdisjoint(self.chain(agent)[0])

    def owner(self, node: Node) -> str | None:
        """The name of the nearest agent above a span, or for a tool that of the step before it."""
        for parent in self.above(node):
            if parent.named:
                return parent.agent
        # An agent whose steps hang directly from it does not own a stray beside it, unless it is the root.
        around = [
            agent
            for agent in self._named_agents
            if (agent.ends_run or agent.id not in self._parents) and self.may_lie_beneath(node, agent)
        ]
        if not around and node.role == "tool":
            around = [step for step in self.steps_beside(node) if step.named and step.end_ns <= node.end_ns]
        return max(around, key=lambda each: each.start_ns).agent if around else None

    def wrappers(self, node: Node) -> Iterator[Node]:
        """Spans of the same call: a framework's and its client's instrumentation each make one."""
        for parent in self.above(node):
            if parent.role == node.role and (node.role == "model" or parent.tool == node.tool):
                yield parent
            elif parent.role != "echo":
                return

    def agents_with_steps(self) -> list[Node]:
        """The agent spans that are no turn of their own, because a step or another agent lies beneath."""
        agents = [node for node in self.spans if node.role == "agent" and (node.body or node.turn)]
        if not agents:
            return []
        steps = [node for node in self.spans if node.role == "model" or (node.is_agent and not node.ends_run)]
        above = {each for step in steps for each in self.chain(step)[0]}
        return [
            agent
            for agent in agents
            if agent.id in above or any(self.may_lie_beneath(step, agent) for step in steps)
        ]
