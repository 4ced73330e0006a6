"""All that the fold remembers of a run. Every part is capped, so it always fits a Kafka record."""

import msgspec

from driftline.events.outputs import Finding, Gate, Phase
from driftline.observer.detectors.anchor.anchor import AnchorState
from driftline.observer.detectors.belief.basin import Basin
from driftline.observer.detectors.belief.claim_error import ClaimError
from driftline.observer.detectors.belief.closure import ClosureState
from driftline.observer.detectors.belief.trajectory import Trajectory
from driftline.observer.detectors.contract import ContractState
from driftline.observer.detectors.corridor.corridor import CorridorState
from driftline.observer.detectors.loops.loops import LoopState
from driftline.observer.order.ordering import Order

# Agents beyond these are not listed, and share seats by the hash of their name.
MAX_AGENTS = 256
SHARED_SEATS = 64


class RunState(msgspec.Struct, omit_defaults=True, gc=False):
    run_id: str
    system: str
    phase: Phase = "live"
    backfill: bool = False
    turns: int = 0
    readable_turns: int = 0
    tool_calls: int = 0
    tokens: int | None = None
    seats: dict[str, int] = msgspec.field(default_factory=dict)
    experiment: str | None = None
    condition: str | None = None
    cohort: str | None = None
    model: str | None = None
    chain: str = ""
    findings: list[Finding] = msgspec.field(default_factory=list)
    open_findings: list[Finding] = msgspec.field(default_factory=list)
    order: Order = msgspec.field(default_factory=Order)
    contract: ContractState = msgspec.field(default_factory=ContractState)
    trajectory: Trajectory = msgspec.field(default_factory=Trajectory)
    closure: ClosureState = msgspec.field(default_factory=ClosureState)
    basin: Basin = msgspec.field(default_factory=Basin)
    decision: ClaimError = msgspec.field(default_factory=ClaimError)
    loops: LoopState = msgspec.field(default_factory=LoopState)
    corridor: CorridorState = msgspec.field(default_factory=CorridorState)
    anchor: AnchorState = msgspec.field(default_factory=AnchorState)

    @property
    def gate(self) -> Gate:
        for finding in self.findings:
            if finding.severity == "critical":
                return "YIELD"
        return "PAUSE" if self.findings or self.basin.state == "forming" else "CONTINUE"
