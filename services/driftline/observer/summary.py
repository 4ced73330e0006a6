"""A run's summary, from its state."""

from driftline.events.outputs import Status, Summary
from driftline.events.policy import Policy
from driftline.observer.detectors import contract
from driftline.observer.detectors.anchor import anchor
from driftline.observer.detectors.belief import basin, trajectory
from driftline.observer.detectors.belief import claim_error as decision
from driftline.observer.detectors.corridor import corridor
from driftline.observer.order.spans import agent_names
from driftline.observer.state import RunState


def run_status(state: RunState) -> Status:
    if state.findings:
        return "alerting"
    # A run that could not be read is never shown as healthy.
    return "ok" if state.turns and state.readable_turns * 2 >= state.turns else "unmeasured"


def summarize(state: RunState, policy: Policy) -> Summary:
    rules, path, order = policy.for_system(state.system), state.trajectory, state.order
    summary = Summary(
        run_id=state.run_id,
        system=state.system,
        turns=state.turns,
        agents=agent_names(order.span_window, state.seats),
        status=run_status(state),
        findings=list(state.findings),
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
        summary.belief_coverage = path.turns / state.turns
    contract.summarize(state.contract, summary)
    if path.turns:
        trajectory.summarize(path, summary)
        basin.summarize(state.basin, path, rules.trajectory, summary)
        decision.summarize(state.decision, summary)
        summary.closure_turn = summary.ftf_structural = state.closure.turn
        summary.closure_cycle = path.cycle_of(state.closure.turn)
        summary.amplification_cycle = path.cycle_of(summary.amplification_turn)
        summary.commitment_streak_length = state.closure.commitment_streak
    corridor.summarize(state.corridor, rules, summary)
    anchor.summarize(state.anchor, rules, summary)
    return summary
