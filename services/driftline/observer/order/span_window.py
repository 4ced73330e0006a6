"""What a run keeps of its spans: those that wait, and what later ones may need of those that have left."""

from typing import Self

import msgspec

from driftline.events.hashing import hash_text
from driftline.observer.order.span_tree import Node

MAX_NAMES = 256


class Counts(msgspec.Struct, omit_defaults=True, gc=False):
    """To be added to the totals of the turns that were folded."""

    turns: int = 0
    readable: int = 0
    tool_calls: int = 0
    tokens: int = 0
    cost_usd: float = 0
    hidden: dict[str, int] = msgspec.field(default_factory=dict)

    def add_turn(self, node: Node, sign: int = 1) -> None:
        self.turns += sign
        self.readable += sign * node.readable
        self.tool_calls += sign * (node.tool is not None)
        self.add_usage(node, sign)
        if node.hidden is not None:
            self.hidden[node.hidden] = self.hidden.get(node.hidden, 0) + sign

    def add_usage(self, node: Node, sign: int = 1) -> None:
        self.tokens += sign * (node.tokens or 0)
        self.cost_usd += sign * (node.cost_usd or 0)

    def copy(self) -> Self:
        return msgspec.structs.replace(self, hidden=dict(self.hidden))


class Named(msgspec.Struct, gc=False):
    """Turns that were folded under a stand-in have proved to be this agent's."""

    first_turn: int
    last_turn: int
    stand_in: str
    agent: str


class SpanWindow(msgspec.Struct, omit_defaults=True, gc=False):
    waiting: list[Node] = msgspec.field(default_factory=list)
    size: int = 0
    """Bytes held."""
    gone: list[Node] = msgspec.field(default_factory=list)
    """The latest to have left, without their bodies."""
    unnamed: list[Node] = msgspec.field(default_factory=list)
    """Earlier ones that stand for the turns whose agent is still unknown."""
    released_ns: int = 0
    started_ns: int = 0
    """When the latest model step to have left began."""
    root_ns: int | None = None
    endings: list[tuple[int, str, str | None]] = msgspec.field(default_factory=list)
    """When and how spans failed. Each ends the run, unless a step begins after it."""
    late: int = 0
    overtaken: bool = False
    """The latest turn to leave was late, so it does not show how the run ended."""
    waited: dict[int, int] = msgspec.field(default_factory=dict)
    """By a number of reorder windows, how many of the run's records have waited that long."""
    awaits: int = 0
    """The longest wait that is under way, in reorder windows."""
    in_vain: list[str] = msgspec.field(default_factory=list)
    """What the run has waited for and never got. It is not waited for again."""
    system: str | None = None
    several: bool = False
    """Its spans come from several exporters, whose batches overlap."""
    executes: bool = False
    """A tool's own span has been seen."""
    answers: bool = False
    """A request has been answered."""
    logs: bool = False
    """Content has come apart from its step, as log records do."""
    open_calls: list[tuple[int, str, str]] = msgspec.field(default_factory=list)
    """The arrival, agent and tool of each request that nothing has answered or passed over."""
    carried: list[int] = msgspec.field(default_factory=list)
    """Results that came after their request had left. The next turn counts them as evidence."""
    amended: Counts = msgspec.field(default_factory=Counts)
    """For what a span showed after its turn had been folded."""
    stand_ins: dict[str, bool] = msgspec.field(default_factory=dict)
    """Names under which turns left for want of a better, and whether each must stay in the summary."""
    late_names: list[str] = msgspec.field(default_factory=list)
    """The agents that those turns later proved to be."""
    first_ns: dict[int, int] = msgspec.field(default_factory=dict)
    """By the hash of an agent's name, when it first took a turn."""

    @property
    def ended(self) -> bool:
        if self.root_ns is None or self.root_ns < self.released_ns:
            return False
        return not any(node.makes_turn and (self.awaits or not node.parked) for node in self.waiting)

    @property
    def remembered(self) -> list[Node]:
        return self.unnamed + self.gone

    def has_waited(self, count: int, windows: int) -> bool:
        return count <= self.waited.get(windows, 0)

    def counts(self) -> Counts:
        """A call counts while it waits for its result, as it would if the input ended here."""
        counts = self.amended.copy()
        for node in self.waiting:
            if node.parked and node.makes_turn:
                counts.add_turn(node)
        return counts

    def take_back(self, node: Node) -> None:
        """The record makes no turn after all."""
        node.body = node.answer = None
        if not node.turn:
            return
        self.amended.add_turn(node, -1)
        node.turn, node.stood_in = 0, False
        name = hash_text(node.agent)
        others = (each for each in self.gone if each.turn and each.agent == node.agent)
        if self.first_ns.get(name) == node.placed_ns and not any(others):
            self.stand_ins[node.agent] = False
            del self.first_ns[name]

    def name(self, node: Node, agent: str) -> list[Named]:
        named = []
        if node.stood_in:
            named.append(Named(node.turn, max(node.turn, node.last_turn), node.agent, agent))
            if agent not in self.late_names and len(self.late_names) < MAX_NAMES:
                self.late_names.append(agent)
        node.agent, node.named = agent, True
        if named:
            self.note_name(node)
        return named

    def note_name(self, node: Node) -> None:
        """Of a turn that is folded."""
        name = hash_text(node.agent)
        if not node.named:
            node.stood_in = True
            if len(self.stand_ins) < MAX_NAMES:
                self.stand_ins.setdefault(node.agent, False)
            return
        if node.agent in self.stand_ins:
            self.stand_ins[node.agent] = True
        if name in self.first_ns or len(self.first_ns) < MAX_NAMES:
            self.first_ns[name] = min(self.first_ns.get(name, node.placed_ns), node.placed_ns)

    def agent_names(self, seated: list[str]) -> list[str]:
        """In order of their first turns. A stand-in goes once all its turns have proved to be others'."""
        unclaimed: dict[str, int] = {}
        for node in self.remembered:
            if node.stood_in and not node.named:
                unclaimed.setdefault(node.agent, node.placed_ns)
        names = [name for name in seated if self.stand_ins.get(name, True) or name in unclaimed]
        names = list(dict.fromkeys(names + self.late_names))
        names.sort(key=lambda name: self.first_ns.get(hash_text(name), unclaimed.get(name, 0)))
        parked = [node.agent for node in self.waiting if node.parked and node.makes_turn]
        return list(dict.fromkeys(names + parked))[:MAX_NAMES]
