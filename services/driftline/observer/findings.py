"""Turns alarms into findings, one for each incident, and into signs."""

from hashlib import sha256

import msgspec

from driftline.events.outputs import Finding, Sign
from driftline.events.policy import SystemPolicy
from driftline.observer.detector import Alarm, Detector
from driftline.observer.state import RunState
from driftline.observer.step import Step

MAX_INCIDENTS = 8
"""Of each kind, severity and name. Further alarms prolong the last."""
MAX_FINDINGS = 64
"""Beyond this a run gets only the first of each kind and severity."""
MAX_SIGNS = 3
"""Of each name."""

_MAX_MESSAGE_CHARS = 1000
_MAX_SIGN_CHARS = 300
# Trouble with another tool is another matter after this many turns, whatever the detector's own bar.
_APART_ON_ANOTHER_TOOL = 3


class Outputs(msgspec.Struct):
    steps: list[Step] = msgspec.field(default_factory=list)
    """The turns folded, in order, each with its `signals`."""
    findings: list[Finding] = msgspec.field(default_factory=list)
    """In order within each run."""
    opened: list[str] = msgspec.field(default_factory=list)
    """The runs in which a finding opened, for the first time or again."""


def raise_alarm(
    run: RunState, detector: Detector, alarm: Alarm, policy: SystemPolicy, outputs: Outputs
) -> None:
    number = alarm.turn or run.latest_turn or run.order.position
    if alarm.sign:
        _mark(run, alarm, number)
        return
    severity = policy.severity.get(detector.kind) or alarm.severity or detector.severity
    if severity == "off":
        return
    alike = [each for each in run.findings if each.kind == detector.kind and each.severity == severity]
    # A backfilled finding never pages, so the same trouble on a live turn is a finding of its own.
    alike = [each for each in alike if run.backfill or not each.backfill]
    named = [each for each in alike if each.name == alarm.name]
    if named and (len(named) >= MAX_INCIDENTS or _continues(run, named[-1], alarm, number, detector.apart)):
        _hold_open(run, named[-1], number, outputs)
        return
    if alike and len(run.findings) >= MAX_FINDINGS:
        return
    name = "" if alarm.name is None else f"{alarm.name}/"
    finding = Finding(
        id=sha256(f"{detector.kind}/{name}{severity}/{number}/{run.run_id}".encode()).hexdigest()[:20],
        kind=detector.kind,
        severity=severity,
        run_id=run.run_id,
        system=run.system,
        turn=number,
        agent=alarm.agent or run.latest_agent or next(iter(run.seats), ""),
        message=_sentence(alarm)[:_MAX_MESSAGE_CHARS],
        backfill=run.backfill,
        name=alarm.name,
        tool=alarm.tool,
        first_turn=alarm.first_turn or number,
    )
    run.findings.append(finding)
    outputs.findings.append(finding)
    _hold_open(run, finding, number, outputs)


def _continues(run: RunState, known: Finding, alarm: Alarm, number: int, apart: int) -> bool:
    # One stored before last turns were kept may have gone on until now.
    last = run.last_turns.get(known.id) or (known.turn if alarm.first_turn else number)
    if known.first_turn is not None and alarm.tool != known.tool:
        apart = min(apart, _APART_ON_ANOTHER_TOOL)
    return (alarm.first_turn or number) - last <= apart


def _hold_open(run: RunState, finding: Finding, number: int, outputs: Outputs) -> None:
    """An incident that outlives its finding's resolution opens that finding again."""
    run.last_turns[finding.id] = max(run.last_turns.get(finding.id, 0), number)
    if finding not in run.open_findings:
        run.open_findings.append(finding)
        outputs.opened.append(run.run_id)


def _mark(run: RunState, alarm: Alarm, number: int) -> None:
    name = alarm.name or ""
    turns = [sign.turn for sign in run.signs if sign.name == name]
    if len(turns) < MAX_SIGNS and number not in turns:
        run.signs.append(Sign(name, number, _sentence(alarm)[:_MAX_SIGN_CHARS]))


def _sentence(alarm: Alarm) -> str:
    return alarm.message if isinstance(alarm.message, str) else alarm.message()
