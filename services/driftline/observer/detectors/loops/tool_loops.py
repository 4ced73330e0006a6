"""Loops of tool calls: cycles, stalls, a tool that keeps failing, and polls beyond their budget."""

import copy

import msgspec

from driftline.events.activity import Activity
from driftline.observer.detector import Alarm
from driftline.observer.detectors.loops.cycles import Calls, Stuck
from driftline.observer.detectors.loops.failures import Failures
from driftline.observer.lru import remember
from driftline.observer.step import Step

MAX_CALLERS = 64
MAX_POLLS = 128
MAX_RESULTS = 32

_HIDDEN = Activity()


class Poll(msgspec.Struct, array_like=True, gc=False):
    result: int | None
    since: int
    count: int = 0


class Caller(msgspec.Struct, omit_defaults=True, gc=False):
    """One agent, or all of a run's agents taken as one."""

    calls: Calls = msgspec.field(default_factory=Calls)
    failures: Failures = msgspec.field(default_factory=Failures)
    latest_call: int | None = None
    changing: bool = False
    """The latest call has given different results while it was repeated, as a poll does."""


class ToolLoops(msgspec.Struct, omit_defaults=True, gc=False):
    callers: dict[int, Caller] = msgspec.field(default_factory=dict)
    """By seat, so that one agent's progress cannot hide another's loop."""
    team: Caller | None = None
    """Kept from when a second agent makes a call."""
    results: dict[int, None] = msgspec.field(default_factory=dict)
    polls: dict[int, Poll] = msgspec.field(default_factory=dict)


def observe(state: ToolLoops, step: Step, tool: str, alone: int) -> Alarm | None:
    """`alone` counts the calls since another agent spoke."""
    settings, agent = step.policy.loops, step.turn.agent
    activity = step.reading.activity or _HIDDEN
    caller = state.callers.pop(step.seat, None) or Caller()
    if state.team is None and state.callers:
        state.team = copy.deepcopy(next(iter(state.callers.values())))
    remember(state.callers, step.seat, caller, MAX_CALLERS)

    polled = None
    if activity.call is not None and (budget := settings.polling_budget(tool)) is not None:
        polled = _poll(state, activity.call, activity.result, step.number, tool, budget)
        activity = _HIDDEN  # Its budget is all that a poll answers to.
    news = activity.result is None or state.results.pop(activity.result, True) is not None
    if activity.result is not None:
        remember(state.results, activity.result, None, MAX_RESULTS)
    _add(caller, activity, news, step, tool)
    if state.team is not None:
        _add(state.team, activity, news, step, tool)

    stuck = polled or _judge(caller, activity, step, tool, alone)
    # Workers that each make the same call, or meet the same error, once are not repeating themselves.
    if stuck is None and state.team is not None and (caller.calls.repeats or caller.failures.in_a_row > 1):
        stuck, agent = _judge(state.team, activity, step, tool, 0), f"{agent} and other agents"
    return None if stuck is None else Alarm(f"{agent} {stuck.what}.", first_turn=stuck.since, tool=tool)


def _add(caller: Caller, activity: Activity, news: bool, step: Step, tool: str) -> None:
    call, calls = activity.call, caller.calls
    # A call that cannot be compared gets a key that matches no other, so it is part of no cycle.
    key = -step.number if call is None else call ^ (activity.result or 0)
    same_call, caller.latest_call = call == caller.latest_call, call
    caller.changing = same_call and (caller.changing or calls.keys[-1:] != [key])
    # Each item of a batch gets the same "ok", so for a new call that is progress.
    progress = call is None or news or (activity.brief and not activity.failed)
    calls.add(key, step.number, tool, progress, step.policy.loops)
    if call is not None and activity.failed:
        caller.failures.add(tool, activity.result, step.number, same_call, step.policy.loops)
    else:
        caller.failures.add_other(tool, not calls.fruitless)


def _judge(caller: Caller, activity: Activity, step: Step, tool: str, alone: int) -> Stuck | None:
    settings, calls, what = step.policy.loops, caller.calls, None
    if calls.repeats:
        undoubted = 0 if caller.changing or activity.result is None else alone
        what = calls.cycle(settings, undoubted) or calls.stall(settings)
    if what is None and caller.failures.in_a_row:
        what = caller.failures.verdict(tool, step.number, calls.repeats > 0, alone, settings)
    return what


def _poll(
    state: ToolLoops, call: int, result: int | None, number: int, tool: str, budget: int
) -> Stuck | None:
    poll = state.polls.pop(call, None)
    if poll is None or poll.result != result:
        poll = Poll(result, number)
    remember(state.polls, call, poll, MAX_POLLS)
    poll.count += 1
    if poll.count <= budget:
        return None
    return Stuck(
        poll.since,
        f"polled {tool} {poll.count} times with the same result over turns {poll.since} to {number}, "
        f"beyond its budget of {budget}",
    )
