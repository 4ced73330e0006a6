"""The corridor as nodes of a graph: init -> agent_step -> compute_q -> enforce, and a router after that.

The nodes hold nothing between calls. A run is in the graph's state, so any checkpointer keeps it.
"""

from collections.abc import Collection, Mapping
from typing import Any, Literal

import msgspec
from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt

# The one that MessagesState uses: a state cannot inherit from both kinds.
from typing_extensions import TypedDict

from driftline.errors import DriftlineError
from driftline.events.outputs import Route
from driftline.events.turn import REDACTED
from driftline.sdk.corridor import ResonanceCorridor
from driftline.sdk.decision import Decision, strictness
from driftline.sdk.encoding import as_text
from driftline.sdk.langgraph.messages import latest_request
from driftline.sdk.langgraph.snapshot import Snapshots
from driftline.sdk.langgraph.steps import Step, observed
from driftline.sdk.watch import Watch


class CorridorReport(TypedDict):
    """Where the run stands. It is plain JSON."""

    run_id: str
    route: Route
    """What was done after the latest step."""
    reason: str
    causes: list[str]
    stable: bool
    rewinds: int
    findings: list[dict[str, Any]]
    signals: dict[str, Any] | None
    """The latest turn's."""
    saved: dict[str, Any]


class CorridorState(TypedDict, total=False):
    """The graph's state must have these keys: inherit from this."""

    task: str
    turn: Mapping[str, Any] | list[Mapping[str, Any]] | None
    """What a step did: a turn's fields, or a list of turns. Without it, the step's `messages` are read."""
    done: bool
    """A step sets it to end the run."""
    corridor: CorridorReport
    corridor_checkpoint: dict[str, Any] | None


_OWN_KEYS = ("turn", "done", "corridor", "corridor_checkpoint")


class CorridorNodes:
    def __init__(
        self,
        corridor: ResonanceCorridor,
        step: Step,
        *,
        reroute: Step | None = None,
        keep: Collection[str] = (),
    ) -> None:
        """`step` and `reroute` are ordinary nodes, sync or async. A rewind leaves the keys in `keep`."""
        routes = corridor.rules.routes
        if "reroute" in routes and reroute is None:
            raise DriftlineError("the corridor can reroute, so CorridorNodes needs a `reroute` node")
        self.agent_step = observed(step, "agent_step", always_a_turn=True)
        self.reroute = None if reroute is None else observed(reroute, "reroute", always_a_turn=False)
        self._corridor = corridor
        self._keep = {*keep, *_OWN_KEYS}
        self._can_rewind = bool(routes & {"rewind", "human"}) and corridor.rules.max_rewinds > 0
        self._snapshots = Snapshots({}, ())

    def add_to(
        self,
        graph: StateGraph[Any, Any, Any, Any],
        *,
        after: str = START,
        then: str = END,
        on_halt: str = END,
    ) -> StateGraph[Any, Any, Any, Any]:
        """Adds the nodes and their edges. A finished run goes to `then`, a halted one to `on_halt`."""
        if not issubclass(graph.state_schema, dict) or not graph.channels.keys() >= set(_OWN_KEYS):
            raise DriftlineError("the graph's state must be a TypedDict that inherits from CorridorState")
        if unknown := self._keep - graph.channels.keys():
            raise DriftlineError(f"keep names keys that the state lacks: {', '.join(sorted(unknown))}")
        self._snapshots = Snapshots(dict(graph.channels), self._keep)
        graph.add_node("init", self.init).add_node("agent_step", self.agent_step)
        graph.add_node("compute_q", self.compute_q).add_node("enforce", self.enforce)
        graph.add_edge(after, "init").add_edge("init", "agent_step")
        graph.add_edge("agent_step", "compute_q").add_edge("compute_q", "enforce")
        if self.reroute is not None:
            graph.add_node("reroute", self.reroute).add_edge("reroute", "compute_q")
        return graph.add_conditional_edges(
            "enforce",
            self.router,
            {"continue": "agent_step", "rewind": "agent_step", "done": then, "halt": on_halt}
            | ({} if self.reroute is None else {"reroute": "reroute"}),
        )

    def init(self, state: Any) -> dict[str, Any]:
        """Starts a run. A thread that is invoked again starts another; one that is resumed does not."""
        task = state.get("task") or latest_request(state.get("messages") or [])
        watch = self._corridor.watch(task=None if task is None else as_text(task))
        checkpoint = self._snapshots.take(state) if self._can_rewind else None
        report = _report(watch, Decision(), stable=True)
        return {"corridor": report, "corridor_checkpoint": checkpoint, "turn": None, "done": False}

    def compute_q(self, state: Any) -> dict[str, Any]:
        """Folds and publishes the step's turns. The strictest of their routes stands."""
        watch = self._restore(state)
        # A node does not see what its model is given, so no identifier can be called invented.
        unseen = {} if (state.get("corridor") or {}).get("signals") else {"context": REDACTED}
        decisions = [watch.turn(**unseen | turn) for turn in state.get("turn") or []]
        decision = max(reversed(decisions), key=lambda each: strictness(each.route), default=Decision())
        stable = bool(decisions) and all(each.stable for each in decisions)
        return {"corridor": _report(watch, decision, stable), "turn": None}

    def enforce(self, state: Any) -> dict[str, Any]:
        """Carries out the route. It runs again after an interrupt, so it publishes nothing before that."""
        watch, report = self._restore(state), state["corridor"]
        route, reason = report["route"], report["reason"]
        update: dict[str, Any] = {}
        if route == "human":
            route = self._ask(report, watch)
            if route == "continue":
                watch.waive(report["causes"])
        elif route == "reroute" and state.get("done"):
            route = "continue"  # A warning is no reason to reopen finished work.

        if route == "rewind":
            checkpoint = state.get("corridor_checkpoint")
            if checkpoint is not None and watch.rewind():
                update = self._snapshots.restore(checkpoint, state)
            else:
                route = "halt"
        if route in ("rewind", "reroute"):
            update["done"] = False
        elif route == "halt" or state.get("done"):
            if route == "halt":
                watch.halt(reason, report["causes"])
            watch.end()
            update["corridor_checkpoint"] = None
        elif report["stable"] and self._can_rewind:
            watch.checkpoint()
            update["corridor_checkpoint"] = self._snapshots.take(state)
        return {
            **update,
            "corridor": {**report, "route": route, "rewinds": watch.rewinds, "saved": watch.save()},
        }

    def router(self, state: Any) -> Literal["continue", "reroute", "rewind", "halt", "done"]:
        route: Literal["continue", "reroute", "rewind", "halt"] = state["corridor"]["route"]
        return "done" if route == "continue" and state.get("done") else route

    def _ask(self, report: CorridorReport, watch: Watch) -> Route:
        choices: list[Route] = ["continue", "halt"]
        if self.reroute is not None:
            choices.append("reroute")
        if watch.rewinds < self._corridor.rules.max_rewinds:
            choices.append("rewind")
        question = {
            "run_id": watch.id,
            "reason": report["reason"],
            "causes": report["causes"],
            "choices": choices,
        }
        answer: Route = interrupt(question)
        while answer not in choices:
            answer = interrupt({**question, "error": f"Resume with one of: {', '.join(choices)}."})
        return answer

    def _restore(self, state: Mapping[str, Any]) -> Watch:
        try:
            return self._corridor.restore(state["corridor"]["saved"])
        except Exception as error:
            watch = self._corridor.watch(task=state.get("task"))
            watch.note_error(error)
            return watch


def _report(watch: Watch, decision: Decision, stable: bool) -> CorridorReport:
    return {
        "run_id": watch.id,
        "route": decision.route,
        "reason": decision.reason,
        "causes": list(decision.causes),
        "stable": stable,
        "rewinds": watch.rewinds,
        "findings": msgspec.to_builtins(watch.findings),
        "signals": msgspec.json.decode(msgspec.json.encode(decision.signals)),
        "saved": watch.save(),
    }
