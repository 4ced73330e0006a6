"""What each turn adds to its run before any detector sees it: a seat, the phase and the totals."""

from driftline.events.hashing import hash_text
from driftline.events.reading import Reading
from driftline.events.turn import MAX_TAGS, Turn
from driftline.observer.blindness import why_hidden
from driftline.observer.order.span_window import Counts
from driftline.observer.reading.usage import read_usage
from driftline.observer.state import MAX_AGENTS, SHARED_SEATS, RunState


def seat_of(state: RunState, agent: str) -> int:
    if (seat := state.seats.get(agent)) is not None:
        return seat
    if len(state.seats) >= MAX_AGENTS:
        return MAX_AGENTS + hash_text(agent) % SHARED_SEATS
    return state.seats.setdefault(agent, len(state.seats))


def note_phase(state: RunState, turn: Turn) -> None:
    if state.closing_signs:
        withdraw_closing_signs(state)
    window = state.order.span_window
    if state.phase != "live" and state.findings and _only_seemed_over(state):
        for finding in state.findings:
            if finding.kind == state.failure.kind and finding.turn == state.failure.turn:
                state.withdraw(finding)
    # Whether a span's failure ended the run shows only in those that follow it.
    if turn.ending is not None and turn.span is None:
        state.phase, state.ending = "ended", (turn.ending.how, turn.ending.error)
        return
    state.phase = "ended" if turn.final else "live"
    if state.ending is not None and not (window is not None and window.ended):
        state.ending = None


def add_turn(state: RunState, turn: Turn, reading: Reading) -> None:
    state.turns += 1
    state.readable_turns += reading.readable
    # A backfilled run that carries on live can page again.
    state.backfill = turn.backfill is True
    if (turn.tool is not None or not reading.readable) and (cause := why_hidden(turn, reading)) is not None:
        state.blindness.add(cause, cure=turn.span.cure if turn.span else None)
    if turn.lost_turns:
        state.blindness.add("lost", turn.lost_turns)
    if turn.tool is not None:
        state.tool_calls += 1
    if turn.tokens is not None:
        state.tokens = min((state.tokens or 0) + read_usage(turn.tokens).total, 2**53)
    state.experiment = state.experiment or turn.experiment
    state.condition = state.condition or turn.condition
    state.cohort = state.cohort or turn.cohort
    state.model = state.model or turn.model


def add_usage(state: RunState, amended: Counts) -> None:
    """Of spans that made no turn after all, or that came after theirs."""
    if amended.tokens or amended.cost_usd:
        state.tokens = (state.tokens or 0) + amended.tokens
        if amended.cost_usd:
            state.budget.cost_usd = (state.budget.cost_usd or 0) + amended.cost_usd
        amended.tokens, amended.cost_usd = 0, 0


def add_tags(state: RunState, tags: dict[str, str]) -> None:
    for key, value in tags.items():
        if len(state.tags) < MAX_TAGS:
            state.tags.setdefault(key, value)


def withdraw_closing_signs(state: RunState) -> None:
    state.signs = [sign for sign in state.signs if sign not in state.closing_signs]
    state.closing_signs = []


def _only_seemed_over(state: RunState) -> bool:
    """It had paused, or its root had overtaken its last steps."""
    window = state.order.span_window
    overtook = window is not None and window.ended and not window.overtaken
    return state.ending is None and (state.phase == "idle" or overtook)
