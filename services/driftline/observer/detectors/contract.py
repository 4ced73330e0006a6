"""A run's record against its output contract: Pf, Ld, Cv, SCC and the objective."""

from typing import TYPE_CHECKING

import msgspec

from driftline.events.outputs import Summary
from driftline.events.policy import SystemPolicy
from driftline.observer.detector import Alarm, Alarms, Detector
from driftline.observer.step import Step

if TYPE_CHECKING:
    from driftline.observer.state import RunState

_DIFFERS = "The output differs from what was expected."


class ContractState(Detector):
    kind, title = "contract", "Broken contract"
    help = "An agent's output did not keep the contract that the policy holds it to."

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

    def on_turn(self, step: Step, run: "RunState") -> Alarms:
        reading, signals, contract = step.reading, step.signals, step.policy.contract
        if not reading.checked:
            return ()
        if reading.differs is not None:
            signals.cv = 1 if reading.differs else 0
            self.compared += 1
            self.violations += signals.cv

        if contract == "auto":
            if reading.has_all_belief_keys:
                self.held_seats.add(step.seat)
            held = step.seat in self.held_seats
        else:
            held = contract != "none"
        if held:
            _check(self, step, counts_steps=contract == "auto" or contract == "belief")

        objective = step.policy.objective
        if objective == "strict_structural":
            failure, reason = signals.cv, _DIFFERS
        elif not held:
            return ()
        else:
            reason = signals.contract_reason or ""
            if objective == "composite" or contract == "labels":
                failure = signals.pf or signals.ld
            else:
                failure = signals.pf if objective == "parse_only" else signals.ld
        if failure is None:
            return ()
        signals.objective_failure = failure
        self.judged += 1
        if not failure:
            return ()
        self.objective_failures += 1
        if self.first_objective_failure is None:
            self.first_objective_failure = step.number
        broke = f"{step.turn.agent} broke the output contract on turn {step.number}"
        return [Alarm(f"{broke}: {reason[:1].lower()}{reason[1:]}")]

    def summarize(self, summary: Summary, policy: SystemPolicy, run: "RunState") -> None:
        if self.checked:
            summary.pf_rate = self.parse_failures / self.checked
            summary.ld_rate = self.logic_failures / self.checked
            summary.scc = (self.checked - self.parse_failures - self.logic_failures) / self.checked
        if self.compared:
            summary.cv_rate = self.violations / self.compared
        if self.judged:
            summary.objective_failure_rate = self.objective_failures / self.judged
        summary.ftf_total = self.first_objective_failure
        summary.ftf_parse = self.first_parse_failure
        summary.ftf_logic = self.first_logic_failure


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
