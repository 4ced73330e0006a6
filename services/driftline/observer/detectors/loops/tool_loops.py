"""Loops of tool calls: cycles, stalls, a tool that keeps failing, and polls beyond their budget."""

import copy

import msgspec

from driftline.events.activity import Activity
from driftline.events.request import Request
from driftline.observer.detector import Alarm
from driftline.observer.detectors.loops import searches
from driftline.observer.detectors.loops.cycles import Calls, Stuck
from driftline.observer.detectors.loops.failures import Failures
from driftline.observer.detectors.loops.searches import Search
from driftline.observer.lru import remember
from driftline.observer.reading.words import name_words, word_set
from driftline.observer.step import Step

# In a larger team, each agent keeps a shorter history.
MANY_CALLERS = 64
MAX_CHECKS = 16
MAX_POLLS = 128
MAX_RESULTS = 32

_SHORT_HISTORY = 12
_CHECKING = word_set("lint linter test tests pytest mypy typecheck build compile validate verify")
_HIDDEN, _PLAIN = Activity(), Request()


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
    search: Search | None = None
    answered: bool = False
    """It has sent a message since its latest call."""
    commanded: bool = False
    """Its latest call ran a command."""

    def shrink(self) -> None:
        del self.calls.keys[:-_SHORT_HISTORY], self.calls.turns[:-_SHORT_HISTORY], self.calls.tools[:-2]
        self.failures.errors = dict(list(self.failures.errors.items())[-1:])
        self.search = None


class ToolLoops(msgspec.Struct, omit_defaults=True, gc=False):
    callers: dict[int, Caller] = msgspec.field(default_factory=dict)
    """By seat, so that one agent's progress cannot hide another's loop."""
    team: Caller | None = None
    """Kept from when a second agent makes a call."""
    results: dict[int, None] = msgspec.field(default_factory=dict)
    polls: dict[int, Poll] = msgspec.field(default_factory=dict)
    checks: dict[int, int] = msgspec.field(default_factory=dict)
    """The turn on which each was last made."""
    changed: int = 0
    """The latest turn on which a new call changed something."""

    def start_afresh(self, seat: int, by_user: bool = False) -> None:
        """That agent has a new question or view, so the same calls are not the same work."""
        for caller in (self.callers[seat], self.team):
            if caller is not None:
                caller.calls, caller.search = Calls(), None
                # The agent told of the command's failure, and the user may have mended its cause since.
                if by_user and caller.commanded:
                    caller.failures = Failures()


def observe(state: ToolLoops, step: Step, tool: str, alone: int) -> Alarm | None:
    """`alone` counts the calls since another agent spoke."""
    settings, agent = step.policy.loops, step.turn.agent
    activity, request = step.reading.activity or _HIDDEN, step.reading.request or _PLAIN
    caller = state.callers.get(step.seat)
    if caller is None:
        if state.team is None and state.callers:
            state.team = copy.deepcopy(next(iter(state.callers.values())))
        caller = state.callers[step.seat] = Caller()
        if len(state.callers) == MANY_CALLERS + 1:
            for each in state.callers.values():
                each.shrink()
    # A span's input is the result before it, unless the agent has answered since.
    if request.view is not None and _is_news(state, request.view) and (caller.answered or not step.turn.span):
        state.start_afresh(step.seat)
    caller.answered = False

    polled = None
    budget = settings.polling_budget(tool) if settings.polling_tools else None
    if budget is None and request.waits and not activity.failed:
        budget = settings.waits
    if activity.call is not None and budget is not None:
        polled = _poll(state, activity.call, activity.result, step.number, tool, budget)
        activity, request = _HIDDEN, _PLAIN  # Its budget is all that a poll answers to.
    news = activity.result is None or _is_news(state, activity.result)
    rechecks = _follows_a_change(state, activity, request, step.number, tool)
    for each in (caller,) if state.team is None else (caller, state.team):
        _add(each, activity, news, rechecks, step, tool)
    if activity.confirms and not caller.calls.repeats and not rechecks and request.deed:
        state.changed = step.number
    if activity.call is not None and not activity.failed:
        caller.search = searches.follow(caller.search, request, activity, news, step.number)

    if rechecks:
        stuck = caller.failures.verdict_after_change(tool, step.number, settings) if activity.failed else None
    else:
        stuck = polled or _judge(caller, activity, step, tool, alone)
        if stuck is None and caller.search is not None and (request.search or request.paged is not None):
            stuck = caller.search.verdict(tool, step.number, settings)
        # Workers that each make the same call, or meet the same error, once are not repeating themselves.
        if (
            stuck is None
            and state.team is not None
            and (caller.calls.repeats or caller.failures.in_a_row > 1)
        ):
            stuck, agent = _judge(state.team, activity, step, tool, 0), f"{agent} and other agents"
    if len(state.callers) > MANY_CALLERS:
        caller.shrink()
    return None if stuck is None else Alarm(f"{agent} {stuck.what}.", first_turn=stuck.since, tool=tool)


def _is_news(state: ToolLoops, seen: int) -> bool:
    news = state.results.pop(seen, True) is not None
    remember(state.results, seen, None, MAX_RESULTS)
    return news


def _follows_a_change(state: ToolLoops, activity: Activity, request: Request, number: int, tool: str) -> bool:
    """Whether this is a check that was made before, and some agent has changed something since."""
    if activity.call is None or not (
        activity.confirms or request.command or not _CHECKING.isdisjoint(name_words(tool))
    ):
        return False
    before = state.checks.pop(activity.call, number)
    remember(state.checks, activity.call, number, MAX_CHECKS)
    return before < state.changed


def _add(caller: Caller, activity: Activity, news: bool, rechecks: bool, step: Step, tool: str) -> None:
    call, calls, request = activity.call, caller.calls, step.reading.request or _PLAIN
    # A call that cannot be compared gets a key that matches no other, so it is part of no cycle.
    key = -step.number if call is None else call ^ (activity.result or 0)
    same_call, caller.latest_call = call == caller.latest_call, call
    caller.commanded = request.command
    caller.changing = same_call and (caller.changing or calls.keys[-1:] != [key])
    # Each item of a batch gets the same "ok", so for a new call that is progress.
    progress = call is None or news or activity.confirms or (activity.brief and not activity.failed)
    calls.add(key, step.number, tool, progress, step.policy.loops)
    if rechecks:
        calls.excuse()
        caller.failures.in_a_row = caller.failures.same_call = 0
    if call is not None and activity.failed:
        trial = news and (activity.exited or (request.command and activity.lengthy))
        caller.failures.add(tool, activity.result, step, same_call, trial)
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
