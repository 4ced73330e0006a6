"""The parts that observe a turn once it has its place, and the findings that their alarms become."""

from collections.abc import Callable
from hashlib import sha256

import msgspec

from driftline.events.outputs import Finding
from driftline.observer.detectors import contract
from driftline.observer.detectors.anchor import anchor
from driftline.observer.detectors.belief import basin, closure, trajectory
from driftline.observer.detectors.belief import claim_error as decision
from driftline.observer.detectors.corridor import corridor
from driftline.observer.detectors.loops import loops
from driftline.observer.state import RunState
from driftline.observer.step import Alarm, Step

_MAX_MESSAGE_CHARS = 1000


class Outputs(msgspec.Struct):
    steps: list[Step] = msgspec.field(default_factory=list)
    """The turns folded, in order, each with its `signals`."""
    findings: list[Finding] = msgspec.field(default_factory=list)
    """In order within each run."""
    opened: list[str] = msgspec.field(default_factory=list)
    """The runs in which a finding opened, for the first time or again."""


def _contract(state: RunState, step: Step) -> Alarm | None:
    return contract.observe(state.contract, step)


def _trajectory(state: RunState, step: Step) -> None:
    trajectory.note_evidence(state.trajectory, step.reading)
    if (confidence := step.reading.confidence) is not None:
        trajectory.observe(state.trajectory, step, confidence)


def _closure(state: RunState, step: Step) -> Alarm | None:
    confidence = step.reading.confidence
    return None if confidence is None else closure.observe(state.closure, state.trajectory, step, confidence)


def _basin_and_decision(state: RunState, step: Step) -> None:
    if (confidence := step.reading.confidence) is not None:
        basin.observe(state.basin, state.trajectory, step, confidence, state.closure.turn is not None)
        decision.observe(state.decision, step, state.trajectory.claim)


def _loops(state: RunState, step: Step) -> Alarm | None:
    return loops.observe(state.loops, step)


def _corridor(state: RunState, step: Step) -> Alarm | None:
    return corridor.observe(state.corridor, step)


def _anchor_and_gate(state: RunState, step: Step) -> None:
    anchor.observe(state.anchor, step)
    step.signals.gate = state.gate


PARTS: tuple[Callable[[RunState, Step], Alarm | None], ...] = (
    _contract,
    _trajectory,
    _closure,
    _basin_and_decision,
    _loops,
    _corridor,
    _anchor_and_gate,
)
"""Each may read what those before it left in the state and the signals."""


def observe(state: RunState, step: Step, outputs: Outputs) -> None:
    for part in PARTS:
        if alarm := part(state, step):
            open_finding(state, alarm, step.number, step.turn.agent, outputs)


def open_finding(state: RunState, alarm: Alarm, number: int, agent: str, outputs: Outputs) -> None:
    """A run that resumes and trips the same detector reopens its finding instead of getting a second."""
    for known in state.findings:
        if known.kind == alarm.kind and known.severity == alarm.severity:
            if known not in state.open_findings:
                state.open_findings.append(known)
                outputs.opened.append(state.run_id)
            return
    identity = f"{alarm.kind}/{alarm.severity}/{number}/{state.run_id}"
    finding = Finding(
        id=sha256(identity.encode()).hexdigest()[:20],
        kind=alarm.kind,
        severity=alarm.severity,
        run_id=state.run_id,
        system=state.system,
        turn=number,
        agent=agent,
        message=alarm.message[:_MAX_MESSAGE_CHARS],
        backfill=state.backfill,
    )
    state.findings.append(finding)
    state.open_findings.append(finding)
    outputs.findings.append(finding)
    outputs.opened.append(state.run_id)
