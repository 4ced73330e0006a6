"""What the fold and the processor publish. A value that cannot be measured is null, never 0."""

from typing import Literal

import msgspec

from driftline.events.acts import Act, FindingState
from driftline.events.parsing import Refusal

Severity = Literal["warning", "critical"]
Phase = Literal["live", "ended", "idle"]
Status = Literal["alerting", "unmeasured", "ok"]
Gate = Literal["CONTINUE", "PAUSE", "YIELD"]
BasinState = Literal["open", "forming", "stabilized"]
BasinStrength = Literal["none", "forming", "shallow", "deep", "locked"]
Dynamics = Literal["stable", "building", "accelerating", "closing"]
CorridorStatus = Literal["stable", "warning", "halted"]
Route = Literal["continue", "reroute", "human", "halt", "rewind"]


class Finding(msgspec.Struct, gc=False):
    """One incident. A run may have several of a kind."""

    id: str
    kind: str
    severity: Severity
    run_id: str
    system: str
    turn: int
    agent: str
    message: str
    backfill: bool = False
    name: str | None = None
    """Which rule or limit, where a kind has several."""
    tool: str | None = None
    first_turn: int | None = None
    """Where its evidence begins."""
    state: FindingState | msgspec.UnsetType = msgspec.UNSET
    """What a person last said of it. Only in the API and in audits of a log."""
    schema_version: int = 1


class Sign(msgspec.Struct, frozen=True, gc=False):
    """A reason to read a turn, too weak to alert on."""

    name: str
    turn: int
    message: str


class Blind(msgspec.Struct, frozen=True, gc=False):
    """Something of a run that could not be judged."""

    cause: str
    count: int
    """Turns."""
    message: str
    cure: str


class Signals(msgspec.Struct, gc=False):
    """One turn's signals. `run_id` and `turn` identify it: a repeat after a crash has the same two."""

    run_id: str
    system: str
    turn: int
    agent: str
    policy: str
    """The digest of the policy in force."""
    chain: str
    """SHA-256 over this turn and every one before it in the run."""
    readable: bool
    cycle: int | None = None
    pf: int | None = None
    ld: int | None = None
    cv: int | None = None
    scc: int | None = None
    objective_failure: int | None = None
    label_miss: int | None = None
    contract_reason: str | None = None
    confidence: float | None = None
    confidence_rescaled: bool = False
    belief_unwrapped: bool = False
    confidence_delta: float | None = None
    constraint_growth: int | None = None
    lock_in: float | None = None
    lock_in_streak: int | None = None
    cycle_reinforcement: float | None = None
    tsi: float | None = None
    commitment_streak_length: int | None = None
    basin_state: BasinState | None = None
    dynamics: Dynamics | None = None
    decision_error: float | None = None
    gate: Gate = "CONTINUE"
    semantic_drift: float | None = None
    latency_drift: float | None = None
    tool_entropy: float | None = None
    branching_pressure: int | None = None
    retry_ratio: float | None = None
    step_count: int | None = None
    corridor_status: CorridorStatus | None = None
    corridor_breaches: tuple[str, ...] = ()
    route: Route | None = None
    accepted: bool | None = None
    v_hat: float | None = None
    p: float | None = None
    judge_score: float | None = None
    judge_fired: bool | None = None
    schema_version: int = 1


class Location(msgspec.Struct, gc=False):
    """Where and when a run lies in the log. Times are epoch seconds."""

    partition: int
    first_offset: int
    last_offset: int
    started_at: float
    updated_at: float
    phase: Phase
    open_findings: list[str]
    """Their ids."""
    chain: str


class Summary(msgspec.Struct, gc=False):
    run_id: str
    system: str
    turns: int
    agents: list[str]
    status: Status
    findings: list[Finding]
    last_turns: dict[str, int] = {}
    """By a finding's id, the latest turn on which it still held."""
    signs: list[Sign] = []
    blind: list[Blind] = []
    """A run with any is never `ok`."""
    tags: dict[str, str] = {}
    outcome: bool | None = None
    """Whether the run succeeded, if anyone has said."""
    acts: list[Act] = []
    """Feedback, halts and outcomes, oldest first. The runs topic has none of them, and no `outcome`."""
    gate: Gate = "CONTINUE"
    final: bool = False
    backfill: bool = False
    experiment: str | None = None
    condition: str | None = None
    cohort: str | None = None
    model: str | None = None
    tokens: int | None = None
    cost_usd: float | None = None
    tool_calls: int = 0
    tools: dict[str, tuple[int, int]] = {}
    """By name: its calls, and those that failed."""
    started_at: float | None = None
    """The earliest of its turns' own timestamps, in epoch seconds."""
    duration_s: float | None = None
    risk: float | None = None
    risk_reasons: list[tuple[str, float]] = []
    """What moved the risk most, each with what it added to the log-odds."""
    duplicates: int = 0
    gaps: int = 0
    late: int = 0
    coverage: float | None = None
    """The share of turns that had anything to read."""
    belief_coverage: float | None = None
    pf_rate: float | None = None
    ld_rate: float | None = None
    cv_rate: float | None = None
    scc: float | None = None
    objective_failure_rate: float | None = None
    ftf_total: int | None = None
    ftf_parse: int | None = None
    ftf_logic: int | None = None
    ftf_structural: int | None = None
    cycle_length: int | None = None
    closure_turn: int | None = None
    closure_cycle: int | None = None
    commitment_streak_length: int | None = None
    confidence: float | None = None
    confidence_delta: float | None = None
    constraint_growth: int | None = None
    lock_in: float | None = None
    lock_in_streak: int | None = None
    lock_in_streak_max: int | None = None
    lock_in_onset_turn: int | None = None
    cycle_reinforcement: float | None = None
    cycle_reinforcement_peak: float | None = None
    tsi: float | None = None
    tsi_peak: float | None = None
    basin_formation_turn: int | None = None
    basin_formation_cycle: int | None = None
    basin_stabilized_turn: int | None = None
    basin_depth: float | None = None
    basin_score: float | None = None
    basin_strength: BasinStrength | None = None
    basin_state: BasinState | None = None
    dynamics: Dynamics | None = None
    decision_error: float | None = None
    decision_error_peak: float | None = None
    amplification_turn: int | None = None
    amplification_cycle: int | None = None
    amplification_slope: float | None = None
    semantic_drift: float | None = None
    latency_drift: float | None = None
    tool_entropy: float | None = None
    branching_pressure: int | None = None
    retry_ratio: float | None = None
    step_count: int | None = None
    corridor_status: CorridorStatus | None = None
    corridor_breaches: tuple[str, ...] = ()
    route: Route | None = None
    accepted: int | None = None
    proxy_toxicity: float | None = None
    judge_toxicity: float | None = None
    gap: float | None = None
    target_fire: float | None = None
    anchor_informative: bool | None = None
    proxy_error: float | None = None
    judge_error: float | None = None
    model_judges: dict[str, dict[str, float | int | None]] | None = None
    judge_agreement: float | None = None
    fold_version: int = 1
    schema_version: int = 1
    log: Location | msgspec.UnsetType = msgspec.UNSET
    """Only on the runs topic."""


class DeadLetter(msgspec.Struct, gc=False):
    """A record that could not be used. `id` is its partition and offset, where the whole of it remains.

    One that the gateway refused never had a place: its id starts with `gateway:`, and both numbers are -1.
    """

    id: str
    reason: Refusal
    detail: str
    partition: int
    offset: int
    key: str | None
    length: int
    clipped: bool
    value: str
    """The record as text, for reading."""
    value_base64: str
    schema_version: int = 1
