"""A run's summary, from its state."""

from driftline.events.outputs import Status, Summary
from driftline.events.policy import Policy
from driftline.observer.fold import FOLD_VERSION
from driftline.observer.order.spans import agent_names
from driftline.observer.state import RunState


def run_status(state: RunState) -> Status:
    if state.findings:
        return "alerting"
    # A run that could not be read is never shown as healthy.
    return "ok" if state.turns and state.readable_turns * 2 >= state.turns else "unmeasured"


def summarize(state: RunState, policy: Policy) -> Summary:
    rules, order = policy.for_system(state.system), state.order
    summary = Summary(
        run_id=state.run_id,
        fold_version=FOLD_VERSION,
        system=state.system,
        turns=state.turns,
        agents=agent_names(order.span_window, state.seats),
        status=run_status(state),
        findings=list(state.findings),
        last_turns=dict(state.last_turns),
        signs=list(state.signs),
        tags=dict(state.tags),
        gate=state.gate,
        final=state.phase == "ended",
        backfill=state.backfill,
        experiment=state.experiment,
        condition=state.condition,
        cohort=state.cohort,
        model=state.model,
        tokens=state.tokens,
        tool_calls=state.tool_calls,
        duplicates=order.duplicates,
        gaps=order.gaps,
        late=order.late,
    )
    if state.turns:
        summary.coverage = state.readable_turns / state.turns
    for detector in state.detectors:
        detector.summarize(summary, rules, state)
    return summary
