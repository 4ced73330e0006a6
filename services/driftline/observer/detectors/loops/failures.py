"""Tools that fail over and over."""

import msgspec

from driftline.events.hashing import hash_text
from driftline.events.policy.loops import LoopSettings
from driftline.observer.detectors.loops.cycles import HISTORY, Stuck
from driftline.observer.lru import remember
from driftline.observer.step import Step

MAX_FAILING_TOOLS = 8
# A check that fails as before after a change gets this many more tries.
_MORE_AFTER_CHANGES = 3
# So many programs that ran and failed in a new way weigh as much as one failed call.
_TRIALS_IN_A_FAILURE = 3


class Failure(msgspec.Struct, array_like=True, gc=False):
    turn: int
    position: int
    """Among the caller's calls."""
    advances: int
    """How many of those had made progress by then."""


class SameError(msgspec.Struct, array_like=True, gc=False):
    """One tool's latest failures with one error since it last worked."""

    error: int | None
    failures: list[Failure]


class Failures(msgspec.Struct, omit_defaults=True, gc=False):
    calls: int = 0
    advances: int = 0
    in_a_row: int = 0
    since: int = 0
    same_call: int = 0
    """How many of those in a row were the same call."""
    errors: dict[int, SameError] = msgspec.field(default_factory=dict)
    trials: int = 0
    """How many of those in a row were programs that ran, and had something new to say."""
    step: int | None = None
    """The model's reply that made the latest failed call."""
    step_began: int = 0

    def add_other(self, tool: str, progress: bool) -> None:
        """A call that worked, or that cannot be judged."""
        self.calls += 1
        self.advances += progress
        self.in_a_row = self.same_call = self.trials = 0
        if self.errors:
            self.errors.pop(hash_text(tool), None)

    def add(self, tool: str, error: int | None, step: Step, same_call: bool, trial: bool) -> None:
        """The calls of one reply are one try, since the model had seen none of their errors."""
        number, step_id = step.number, step.turn.step_id
        reply = None if step_id is None else hash_text(step_id)
        if reply is None or reply != self.step or not self.in_a_row:
            self.step, self.step_began = reply, number
            self.calls += 1
            if not self.in_a_row:
                self.since, self.trials = number, 0
            self.in_a_row += 1
            self.trials += trial
            self.same_call = self.same_call + 1 if same_call else 1
        same = self.errors.pop(name := hash_text(tool), None)
        if same is None or error is None or error != same.error:
            same = SameError(error, [])
        elif self.calls - same.failures[-1].position > HISTORY:
            same.failures.clear()  # Setbacks this far apart belong to a run that is doing other things.
        if not same.failures or same.failures[-1].turn < self.step_began:
            same.failures.append(Failure(number, self.calls, self.advances))
        del same.failures[: -step.policy.loops.same_errors - _MORE_AFTER_CHANGES]
        remember(self.errors, name, same, MAX_FAILING_TOOLS)

    def verdict_after_change(self, tool: str, number: int, settings: LoopSettings) -> Stuck | None:
        failures, count = self.errors[hash_text(tool)].failures, settings.same_errors + _MORE_AFTER_CHANGES
        if len(failures) < count:
            return None
        first = failures[-count].turn
        turns = f"over turns {first} to {number}"
        return Stuck(first, f"got the same error from {tool} {count} times {turns}, whatever was changed")

    def verdict(
        self, tool: str, number: int, repeated: bool, alone: int, settings: LoopSettings
    ) -> Stuck | None:
        """After `add`. `repeated` says that this very call has had this error before."""
        failures, count = self.errors[hash_text(tool)].failures, settings.same_errors
        # Another agent, or the user, may have asked for one of the tries.
        count += len(failures) >= count and self.calls - failures[-count].position >= alone
        # New calls that fail between steps forward, such as cache misses, are part of the work.
        if len(failures) >= count and (repeated or self.advances - failures[-count].advances < count - 1):
            first = failures[-count].turn
            what = f"got the same error from {tool} {count} times over turns {first} to {number}"
            return Stuck(min(first, self.since), what)
        weight = self.in_a_row - self.trials + self.trials // _TRIALS_IN_A_FAILURE
        if weight >= settings.failures or self.same_call > settings.repeats:
            turns = f"over turns {self.since} to {number}"
            what = f"made {self.in_a_row} tool calls in a row that failed, the last to {tool}, {turns}"
            return Stuck(self.since, what)
        return None
