"""The shortest ways to fold turns, for benchmarks and tests."""

from collections.abc import Iterable

from driftline.audit.history import Histories, RunHistory
from driftline.audit.offline import audit_turns
from driftline.events.controls import Control
from driftline.events.parsing import Arrival
from driftline.events.policy import Policy
from driftline.observer.findings import Outputs
from driftline.observer.fold import Fold, start_run
from driftline.observer.state import RunState
from driftline.processor.enrich import Enrichers


def fold(state: RunState | None, event: Arrival | Control, policy: Policy) -> tuple[RunState | None, Outputs]:
    """Takes over `state`, which is None before a run's first turn and after it expires."""
    with Fold(policy) as folding:
        if isinstance(event, Arrival):
            if state := state or start_run(event.turn):
                folding.turn(state, event)
        elif state is not None and not folding.control(state, event):
            state = None
    return state, folding.outputs


def replay_histories(
    arrivals: Iterable[Arrival], policy: Policy, enrichers: Enrichers = ()
) -> list[RunHistory]:
    histories = Histories(policy)
    for summary in audit_turns(arrivals, policy, enrichers, histories.add_steps):
        histories.add_summary(summary)
    return histories.runs
