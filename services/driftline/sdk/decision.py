"""What the corridor says after a turn."""

from dataclasses import dataclass

from driftline.events.outputs import Finding, Route, Signals

_STRICTNESS: tuple[Route, ...] = ("continue", "reroute", "rewind", "human", "halt")


def strictness(route: Route) -> int:
    return _STRICTNESS.index(route)


@dataclass(frozen=True)
class Decision:
    route: Route = "continue"
    reason: str = ""
    """Why it is not `continue`, in plain sentences with the numbers."""
    causes: tuple[str, ...] = ()
    """Kinds of finding, the names of the signals that are past their limits, or `operator`."""
    findings: tuple[Finding, ...] = ()
    """Those that this turn raised, whether or not they are acted on."""
    signals: Signals | None = None
    """None if the turn could not be observed."""
    stable: bool = False
    """Whether this is a good place to come back to: no limit is breached, and no basin or loop has begun."""


class RunHalted(Exception):
    """Raised in place of a model call, and only if you asked for a halt."""

    def __init__(self, run_id: str, decision: Decision) -> None:
        super().__init__(run_id, decision)
        self.run_id = run_id
        self.decision = decision

    def __str__(self) -> str:
        return f"driftline halted run {self.run_id}: {self.decision.reason}"
