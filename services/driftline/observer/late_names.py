"""Some frameworks name an agent only in a span that comes after all its steps."""

import re

import msgspec

from driftline.events.outputs import Finding
from driftline.observer.order.span_window import Named
from driftline.observer.state import MAX_AGENTS, RunState


def rename(run: RunState, named: Named) -> None:
    """Gives the agent the findings of those turns, and what the detectors know of it."""
    seats, stand_in, agent = run.seats, named.stand_in, named.agent
    if run.latest_agent == stand_in and named.first_turn <= run.latest_turn <= named.last_turn:
        run.latest_agent = agent
        if stand_in in seats and (agent in seats or len(seats) < MAX_AGENTS):
            seats[agent], seats[stand_in] = seats[stand_in], seats.get(agent, len(seats))
    if run.failure.agent == stand_in and named.first_turn <= run.failure.turn <= named.last_turn:
        run.failure.agent = agent
    run.findings = [_renamed(finding, named) for finding in run.findings]
    run.open_findings = [_renamed(finding, named) for finding in run.open_findings]


def _renamed(finding: Finding, named: Named) -> Finding:
    if finding.agent != named.stand_in or not named.first_turn <= finding.turn <= named.last_turn:
        return finding
    whole_name = rf"(?<!\w){re.escape(named.stand_in)}(?!\w)"
    message = re.sub(whole_name, lambda _: named.agent, finding.message, count=1)
    return msgspec.structs.replace(finding, agent=named.agent, message=message)
