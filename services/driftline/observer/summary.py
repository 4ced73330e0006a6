"""A run's summary, from its state."""

from driftline.events.outputs import BasinState, Blind, Status, Summary
from driftline.events.policy import Policy
from driftline.observer.detector import Detector
from driftline.observer.fold import FOLD_VERSION
from driftline.observer.order.span_window import Counts
from driftline.observer.state import DETECTORS, RunState

_NONE = Counts()
_SUMMARIZERS = [
    (name, each.summarize) for name, each in DETECTORS.items() if each.summarize is not Detector.summarize
]

Standing = tuple[str, Status, BasinState | None]
"""A run's system, status and, if it has beliefs, basin."""


def standing(state: RunState) -> Standing | None:
    """None unless the run is among those being watched now."""
    if state.backfill or not (state.phase == "live" or state.open_findings):
        return None
    basin = state.basin.state if state.trajectory.turns else None
    return state.system, _status(state, blind_spots(state)), basin


def _status(state: RunState, blind: list[Blind]) -> Status:
    return "alerting" if state.findings else "unmeasured" if blind else "ok"


def blind_spots(state: RunState) -> list[Blind]:
    return _blind_spots(state, _further_counts(state))


def _blind_spots(state: RunState, more: Counts) -> list[Blind]:
    further = {**more.hidden, "gap": state.order.gaps - state.order.filled}
    return state.blindness.spots(further, state.turns + more.turns, state.readable_turns + more.readable)


def _further_counts(state: RunState) -> Counts:
    window = state.order.span_window
    return _NONE if window is None else window.counts()


def summarize(state: RunState, policy: Policy) -> Summary:
    rules, order = policy.for_system(state.system), state.order
    more, seated = _further_counts(state), list(state.seats)
    blind = _blind_spots(state, more)
    summary = Summary(
        run_id=state.run_id,
        fold_version=FOLD_VERSION,
        system=state.system,
        turns=state.turns + more.turns,
        agents=order.span_window.agent_names(seated) if order.span_window else seated,
        status=_status(state, blind),
        findings=list(state.findings),
        last_turns=dict(state.last_turns),
        signs=list(state.signs),
        blind=blind,
        tags=dict(state.tags),
        gate=state.gate,
        final=state.phase == "ended",
        backfill=state.backfill,
        experiment=state.experiment,
        condition=state.condition,
        cohort=state.cohort,
        model=state.model,
        tokens=(state.tokens or 0) + more.tokens if more.tokens else state.tokens,
        tool_calls=state.tool_calls + more.tool_calls,
        duplicates=order.duplicates,
        gaps=order.gaps - order.filled,
        late=order.late,
    )
    if summary.turns:
        summary.coverage = (state.readable_turns + more.readable) / summary.turns
    for name, add_to in _SUMMARIZERS:
        add_to(getattr(state, name), summary, rules, state)
    if more.cost_usd:
        summary.cost_usd = round((summary.cost_usd or 0) + more.cost_usd, 9)
    return summary
