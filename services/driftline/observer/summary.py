"""A run's summary, from its state."""

from driftline.events.outputs import Blind, Status, Summary
from driftline.events.policy import Policy
from driftline.observer.fold import FOLD_VERSION
from driftline.observer.order.span_window import Counts
from driftline.observer.state import RunState

_NONE = Counts()


def run_status(state: RunState) -> Status:
    if state.findings:
        return "alerting"
    return "unmeasured" if blind_spots(state) else "ok"


def blind_spots(state: RunState) -> list[Blind]:
    order, more = state.order, _further_counts(state)
    further = {**more.hidden, "gap": order.gaps - order.filled}
    return state.blindness.spots(further, state.turns + more.turns, state.readable_turns + more.readable)


def _further_counts(state: RunState) -> Counts:
    window = state.order.span_window
    return _NONE if window is None else window.counts()


def summarize(state: RunState, policy: Policy) -> Summary:
    rules, order = policy.for_system(state.system), state.order
    more, seated = _further_counts(state), list(state.seats)
    summary = Summary(
        run_id=state.run_id,
        fold_version=FOLD_VERSION,
        system=state.system,
        turns=state.turns + more.turns,
        agents=order.span_window.agent_names(seated) if order.span_window else seated,
        status=run_status(state),
        findings=list(state.findings),
        last_turns=dict(state.last_turns),
        signs=list(state.signs),
        blind=blind_spots(state),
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
    for detector in state.detectors:
        detector.summarize(summary, rules, state)
    if more.cost_usd:
        summary.cost_usd = round((summary.cost_usd or 0) + more.cost_usd, 9)
    return summary
