"""A run's record against its output contract: Pf, Ld, Cv, SCC and the objective."""

import msgspec

from driftline.events.outputs import Summary
from driftline.observer.step import Alarm, Step

_DIFFERS = "The output differs from what was expected."


class ContractState(msgspec.Struct, omit_defaults=True, gc=False):
    held_seats: set[int] = msgspec.field(default_factory=set)
    """The agents that `auto` holds to the belief contract."""
    checked: int = 0
    parse_failures: int = 0
    logic_failures: int = 0
    compared: int = 0
    violations: int = 0
    judged: int = 0
    objective_failures: int = 0
    first_parse_failure: int | None = None
    first_logic_failure: int | None = None
    first_objective_failure: int | None = None
    good_step: tuple[int, int] | None = None
    """The last step that was in order, and its turn."""
    read_step: tuple[int, int] | None = None


def observe(state: ContractState, step: Step) -> Alarm | None:
    reading, signals, contract = step.reading, step.signals, step.policy.contract
    if not reading.checked:
        return None
    if reading.differs is not None:
        signals.cv = 1 if reading.differs else 0
        state.compared += 1
        state.violations += signals.cv

    if contract == "auto":
        if reading.has_all_belief_keys:
            state.held_seats.add(step.seat)
        held = step.seat in state.held_seats
    else:
        held = contract != "none"
    if held:
        _check(state, step, counts_steps=contract == "auto" or contract == "belief")

    objective = step.policy.objective
    if objective == "strict_structural":
        failure, reason = signals.cv, _DIFFERS
    elif not held:
        return None
    else:
        reason = signals.contract_reason or ""
        if objective == "composite" or contract == "labels":
            failure = signals.pf or signals.ld
        else:
            failure = signals.pf if objective == "parse_only" else signals.ld
    if failure is None:
        return None
    signals.objective_failure = failure
    state.judged += 1
    if not failure:
        return None
    state.objective_failures += 1
    if state.first_objective_failure is None:
        state.first_objective_failure = step.number
    message = (
        f"{step.turn.agent} broke the output contract on turn {step.number}: {reason[:1].lower()}{reason[1:]}"
    )
    return Alarm("contract", "warning", message)


def _check(state: ContractState, step: Step, counts_steps: bool) -> None:
    reading, signals = step.reading, step.signals
    breach = reading.logic_error
    if counts_steps and reading.step is not None:
        misstep = _advance_step(state, reading.step, step.number)
        breach = breach or misstep
    state.checked += 1
    if reading.parse_error is not None:
        signals.pf, signals.ld, signals.scc, signals.contract_reason = 1, 0, 0, reading.parse_error
        state.parse_failures += 1
        if state.first_parse_failure is None:
            state.first_parse_failure = step.number
    elif breach is not None:
        signals.pf, signals.ld, signals.scc, signals.contract_reason = 0, 1, 0, breach
        signals.label_miss = reading.label_miss
        state.logic_failures += 1
        if state.first_logic_failure is None:
            state.first_logic_failure = step.number
    else:
        signals.pf, signals.ld, signals.scc = 0, 0, 1


def _advance_step(state: ContractState, value: int, turn: int) -> str | None:
    """Either the last good step or the last one read may be the base, so one wrong step fails one turn."""
    good, read = state.good_step, state.read_step
    state.read_step = (value, turn)
    if (
        good is None
        or read is None
        or 0 < value - good[0] <= turn - good[1]
        or 0 < value - read[0] <= turn - read[1]
    ):
        state.good_step = state.read_step
        return None
    return f"The step is {value} after {read[0]} on turn {read[1]}."


def summarize(state: ContractState, summary: Summary) -> None:
    if state.checked:
        summary.pf_rate = state.parse_failures / state.checked
        summary.ld_rate = state.logic_failures / state.checked
        summary.scc = (state.checked - state.parse_failures - state.logic_failures) / state.checked
    if state.compared:
        summary.cv_rate = state.violations / state.compared
    if state.judged:
        summary.objective_failure_rate = state.objective_failures / state.judged
    summary.ftf_total = state.first_objective_failure
    summary.ftf_parse = state.first_parse_failure
    summary.ftf_logic = state.first_logic_failure
