"""Loops of tool calls: cycles, a tool that keeps failing, and polls beyond their budget."""

from typing import TypeVar

import msgspec

from driftline.events.activity import Activity
from driftline.events.hashing import hash_text
from driftline.events.policy.loops import LoopSettings
from driftline.observer.cycles import Calls
from driftline.observer.step import Step

MAX_CALLERS = 64
MAX_FAILING_TOOLS = 8
MAX_POLLS = 128
# Failures further apart than this many calls are setbacks in a run that is doing other things.
_FAILURE_GAP = 5

_Value = TypeVar("_Value")


class Failing(msgspec.Struct, array_like=True, gc=False):
    """One tool's failures since it last worked. Each count has the turn that it started on."""

    position: int
    error: int | None
    call: int
    in_a_row: int
    in_a_row_since: int
    same_error: int
    same_error_since: int
    same_call: int = 1


class Poll(msgspec.Struct, array_like=True, gc=False):
    result: int | None
    since: int
    count: int = 0


class Caller(msgspec.Struct, omit_defaults=True, gc=False):
    calls: Calls = msgspec.field(default_factory=Calls)
    count: int = 0
    latest_call: int | None = None
    progressed: bool = False
    """The latest call has given different results while it was repeated, as a poll does."""
    failing: dict[int, Failing] = msgspec.field(default_factory=dict)


class ToolLoops(msgspec.Struct, omit_defaults=True, gc=False):
    callers: dict[int, Caller] = msgspec.field(default_factory=dict)
    """By seat, so that one agent's progress cannot hide another's loop."""
    shared: Calls | None = None
    """Everyone's calls, from when a second agent makes one."""
    polls: dict[int, Poll] = msgspec.field(default_factory=dict)


def observe(state: ToolLoops, step: Step, tool: str, alone: int) -> str | None:
    """`alone` counts the calls since another agent spoke. Returns the finding's sentence."""
    settings, number, agent = step.policy.loops, step.number, step.turn.agent
    activity = step.reading.activity or Activity()
    caller = state.callers.pop(step.seat, None) or Caller()
    if state.shared is None and state.callers:
        earlier = next(iter(state.callers.values())).calls
        state.shared = Calls(earlier.keys.copy(), earlier.turns.copy())
    remember(state.callers, step.seat, caller, MAX_CALLERS)
    caller.count += 1

    call, budget = activity.call, settings.polling_budget(tool)
    # A hidden call or a budgeted poll gets a key that matches no other, so it is part of no cycle.
    key = -number if call is None or budget is not None else call ^ (activity.result or 0)
    caller.progressed = call == caller.latest_call and (caller.progressed or caller.calls.keys[-1:] != [key])
    caller.latest_call = call
    caller.calls.add(key, number, tool, settings)
    if state.shared is not None:
        state.shared.add(key, number, tool, settings)
    if caller.failing and (call is None or not activity.failed):
        caller.failing.pop(hash_text(tool), None)
    if call is None:
        return None

    what = None
    if budget is not None:
        what = _poll(state, call, activity.result, number, tool, budget)
    elif activity.failed:
        what = _failure(caller, call, activity.result, number, tool, settings)
    # Workers that each make the same call once are not repeating themselves.
    if caller.calls.stale:
        undoubted = 0 if caller.progressed or activity.result is None else alone
        what = caller.calls.cycle(settings, undoubted) or what or caller.calls.rut(settings)
        if what is None and state.shared is not None and (shared := state.shared.cycle(settings, 0)):
            return f"{agent} and other agents {shared}."
    return None if what is None else f"{agent} {what}."


def remember(latest: dict[int, _Value], key: int, value: _Value, limit: int) -> None:
    """The caller has popped the key, so the entry that goes is the one unused for longest."""
    latest[key] = value
    if len(latest) > limit:
        del latest[next(iter(latest))]


def _poll(state: ToolLoops, call: int, result: int | None, number: int, tool: str, budget: int) -> str | None:
    poll = state.polls.pop(call, None)
    if poll is None or poll.result != result:
        poll = Poll(result, number)
    remember(state.polls, call, poll, MAX_POLLS)
    poll.count += 1
    if poll.count <= budget:
        return None
    return (
        f"polled {tool} {poll.count} times with the same result over turns {poll.since} to {number}, "
        f"beyond its budget of {budget}"
    )


def _failure(
    caller: Caller, call: int, error: int | None, number: int, tool: str, settings: LoopSettings
) -> str | None:
    name = hash_text(tool)
    failing = caller.failing.pop(name, None)
    if failing is None or caller.count - failing.position > _FAILURE_GAP:
        failing = Failing(caller.count, error, call, 1, number, 1, number)
    else:
        if caller.count == failing.position + 1:
            failing.in_a_row += 1
            failing.same_call = failing.same_call + 1 if call == failing.call else 1
        else:
            failing.in_a_row, failing.in_a_row_since, failing.same_call = 1, number, 1
        if error is not None and error == failing.error:
            failing.same_error += 1
        else:
            failing.same_error, failing.same_error_since = 1, number
        failing.position, failing.error, failing.call = caller.count, error, call
    remember(caller.failing, name, failing, MAX_FAILING_TOOLS)

    if failing.same_error >= settings.same_errors:
        turns = f"over turns {failing.same_error_since} to {number}"
        return f"got the same error from {tool} {failing.same_error} times {turns}"
    if failing.in_a_row >= settings.failures or failing.same_call > settings.repeats:
        turns = f"over turns {failing.in_a_row_since} to {number}"
        return f"got an error from {tool} {failing.in_a_row} times in a row {turns}"
    return None
