"""All that the fold remembers of a run. Every part is capped, so it always fits a Kafka record."""

from collections.abc import Callable
from operator import attrgetter

import msgspec

from driftline.events.outputs import Finding, Gate, Phase, Sign
from driftline.observer.blindness import Blindness
from driftline.observer.detector import Detector
from driftline.observer.detectors.anchor.anchor import AnchorState
from driftline.observer.detectors.belief.basin import Basin
from driftline.observer.detectors.belief.claim_error import ClaimError
from driftline.observer.detectors.belief.closure import ClosureState
from driftline.observer.detectors.belief.trajectory import Trajectory
from driftline.observer.detectors.budget import Budget
from driftline.observer.detectors.contract import ContractState
from driftline.observer.detectors.corridor.corridor import CorridorState
from driftline.observer.detectors.exchange import Exchange
from driftline.observer.detectors.failure import Failure
from driftline.observer.detectors.false_success import FalseSuccess
from driftline.observer.detectors.hang import Hang
from driftline.observer.detectors.loops.loops import LoopState
from driftline.observer.detectors.risk import Risk
from driftline.observer.detectors.signs.answers import AnswerSigns
from driftline.observer.detectors.signs.calls import CallSigns
from driftline.observer.detectors.signs.last_words import LastWords
from driftline.observer.detectors.signs.remarks import RemarkSigns
from driftline.observer.detectors.unsourced import Unsourced
from driftline.observer.detectors.usage import Usage
from driftline.observer.detectors.user_rules import UserRules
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
    tags: dict[str, str] = msgspec.field(default_factory=dict)
    latest_turn: int = 0
    latest_agent: str = ""
    chain: str = ""
    findings: list[Finding] = msgspec.field(default_factory=list)
    open_findings: list[Finding] = msgspec.field(default_factory=list)
    last_turns: dict[str, int] = msgspec.field(default_factory=dict)
    """By a finding's id, the latest turn on which it held."""
    signs: list[Sign] = msgspec.field(default_factory=list)
    closing_signs: list[Sign] = msgspec.field(default_factory=list)
    """Those that the run's end gave. They go if it resumes."""
    ending: tuple[str, str | None] | None = None
    """How, and with which error, if it did not end well."""
    blindness: Blindness = msgspec.field(default_factory=Blindness)
    order: Order = msgspec.field(default_factory=Order)

    # The one list of detectors, in the order that they run.
    usage: Usage = msgspec.field(default_factory=Usage)
    exchange: Exchange = msgspec.field(default_factory=Exchange)
    contract: ContractState = msgspec.field(default_factory=ContractState)
    trajectory: Trajectory = msgspec.field(default_factory=Trajectory)
    closure: ClosureState = msgspec.field(default_factory=ClosureState)
    basin: Basin = msgspec.field(default_factory=Basin)
    decision: ClaimError = msgspec.field(default_factory=ClaimError)
    loops: LoopState = msgspec.field(default_factory=LoopState)
    hang: Hang = msgspec.field(default_factory=Hang)
    corridor: CorridorState = msgspec.field(default_factory=CorridorState)
    anchor: AnchorState = msgspec.field(default_factory=AnchorState)
    budget: Budget = msgspec.field(default_factory=Budget)
    failure: Failure = msgspec.field(default_factory=Failure)
    false_success: FalseSuccess = msgspec.field(default_factory=FalseSuccess)
    unsourced: Unsourced = msgspec.field(default_factory=Unsourced)
    call_signs: CallSigns = msgspec.field(default_factory=CallSigns)
    remark_signs: RemarkSigns = msgspec.field(default_factory=RemarkSigns)
    answer_signs: AnswerSigns = msgspec.field(default_factory=AnswerSigns)
    last_words: LastWords = msgspec.field(default_factory=LastWords)
    rules: UserRules = msgspec.field(default_factory=UserRules)
    risk: Risk = msgspec.field(default_factory=Risk)

    @property
    def detectors(self) -> tuple[Detector, ...]:
        return _detectors_of(self)

    def withdraw(self, finding: Finding) -> None:
        """For one that later records have shown to be false."""
        self.findings = [each for each in self.findings if each.id != finding.id]
        self.open_findings = [each for each in self.open_findings if each.id != finding.id]
        self.last_turns.pop(finding.id, None)

    @property
    def gate(self) -> Gate:
        for finding in self.findings:
            if finding.severity == "critical":
                return "YIELD"
        return "PAUSE" if self.findings or self.basin.state == "forming" else "CONTINUE"


DETECTORS: dict[str, type[Detector]] = {
    field.name: field.type
    for field in msgspec.structs.fields(RunState)
    if isinstance(field.type, type) and issubclass(field.type, Detector)
}
"""By their field."""
KINDS = {detector.kind: detector for detector in DETECTORS.values() if detector.kind}

_detectors_of: Callable[[RunState], tuple[Detector, ...]] = attrgetter(*DETECTORS)
