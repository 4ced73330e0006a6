"""Judges the turns after a gap again once it is filled, so that a late turn changes no verdict.

Findings that the whole sequence does not bear out are withdrawn. What was published stays in the log.
"""

from itertools import islice
from typing import Any

import msgspec
import orjson

from driftline.events.outputs import Signals
from driftline.events.parsing import parse_turn
from driftline.events.reading import Reading
from driftline.events.turn import Turn
from driftline.observer.detector import Detector
from driftline.observer.findings import Outputs, raise_alarm
from driftline.observer.order.ordering import Revision
from driftline.observer.state import DETECTORS, RunState
from driftline.observer.step import Step
from driftline.observer.tally import seat_of

MAX_BYTES = 250_000
MAX_REVISED_TURNS = 20_000
"""In all, for one run, since each late turn costs all that follow it."""

SEQUENTIAL = {
    name: detector
    for name, detector in DETECTORS.items()
    if (detector.rewinds or name == "contract") and detector.on_control is Detector.on_control
}
"""The detectors whose state is a matter of the turns' order, and of nothing else."""

_TEXTS = ("input", "context", "output", "injected", "expected", "task", "belief", "tool")
_KEPT = set(Turn.__struct_fields__).difference(_TEXTS)
_KINDS = {detector.kind for detector in SEQUENTIAL.values()}
_Saved: Any = msgspec.defstruct("Saved", [(name, each | None, None) for name, each in SEQUENTIAL.items()])


def note_turn(run: RunState, step: Step, seated: int) -> None:
    """Before the detectors see a turn, in a run that has gaps. `seated` agents had spoken before it."""
    order = run.order
    if order.revision is None:
        gap = next((first for first, last in order.missing if last == step.number - 1), None)
        if gap is None or order.revised > MAX_REVISED_TURNS:
            return
        detectors = msgspec.msgpack.encode({name: getattr(run, name) for name in SEQUENTIAL})
        order.revision = Revision(gap - 1, detectors, seated, size=len(detectors))
    revision = order.revision
    body = _without_text(step)
    revision.turns.append((step.number, body))
    revision.size += len(body)
    if revision.size > MAX_BYTES:
        order.revision = None


def revise(run: RunState, late: Step, revision: Revision, outputs: Outputs) -> None:
    """Puts a late turn in its place among those that were judged without it."""
    steps = [late, *(_step_again(run, number, body, late) for number, body in revision.turns)]
    was_open, again = _go_back(run, revision), Outputs()
    agents = dict.fromkeys(islice(run.seats, revision.seated))
    for step in sorted(steps, key=lambda step: step.number):
        note_turn(run, step, len(agents))
        agents[step.turn.agent] = None
        run.latest_turn, run.latest_agent = step.number, step.turn.agent
        for name in DETECTORS if step is late else SEQUENTIAL:
            for alarm in (detector := getattr(run, name)).on_turn(step, run):
                raise_alarm(run, detector, alarm, step.policy, again)
    run.seats = {agent: run.seats[agent] for agent in agents if agent in run.seats} | run.seats
    run.findings.sort(key=lambda finding: finding.turn)
    for finding in again.findings:
        if finding.id not in was_open:
            outputs.findings.append(finding)
            outputs.opened.append(run.run_id)
        elif not was_open[finding.id]:
            run.open_findings.remove(finding)


def start_afresh(run: RunState) -> None:
    """The run's id is used again, and what it did before is no part of a loop or a climb now."""
    run.order.revision = None
    for name, detector in SEQUENTIAL.items():
        setattr(run, name, detector())


def _without_text(step: Step) -> bytes:
    """The detectors judge what was read, as they do where the log keeps no text."""
    data = {key: value for key, value in orjson.loads(step.body).items() if key in _KEPT}
    if (tool := step.turn.tool) is not None:
        data["tool"] = {"name": tool.name, "id": tool.id, "error": bool(tool.error)}
    return orjson.dumps(data | {"reading": msgspec.to_builtins(step.reading)}, option=orjson.OPT_NON_STR_KEYS)


def _step_again(run: RunState, number: int, body: bytes, late: Step) -> Step:
    arrival = parse_turn(body)
    turn, reading = arrival.turn, arrival.reading or Reading()
    signals = Signals(run.run_id, run.system, number, turn.agent, "", "", reading.readable)
    return Step(number, seat_of(run, turn.agent), turn, reading, late.policy, signals, body)


def _go_back(run: RunState, revision: Revision) -> dict[str, bool]:
    """Returns the ids of the findings that it took away, each with whether it was open."""
    run.order.revision = None
    run.order.revised += len(revision.turns)
    saved = msgspec.msgpack.decode(revision.detectors, type=_Saved)
    for name, detector in SEQUENTIAL.items():
        setattr(run, name, getattr(saved, name) or detector())
    doubted = [each for each in run.findings if each.kind in _KINDS and each.turn > revision.after]
    was_open = {each.id: each in run.open_findings for each in doubted}
    for finding in doubted:
        run.withdraw(finding)
    return was_open
