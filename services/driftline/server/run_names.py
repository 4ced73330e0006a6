"""What the log calls a run, whose id the gateway may have redacted."""

import asyncio

from driftline.events.policy import Policy
from driftline.events.turn import MAX_ID_CHARS
from driftline.gateway.privacy import active_privacy
from driftline.gateway.redaction import Redactor, redactor_for
from driftline.server.known_runs import KnownRuns


def possible_names(run_id: str, policy: Policy) -> list[str]:
    """Redacted names come first, and the id itself last."""
    return _names(run_id, _redactors(policy))


async def logged_names(run_ids: list[str], policy: Policy, runs: KnownRuns) -> list[tuple[str, bool]]:
    """For each, its name in the log, and whether the log knows it."""
    redactors = _redactors(policy)
    choices = await asyncio.to_thread(lambda: [_names(each, redactors) for each in run_ids])
    known = await runs.among(name for names in choices for name in names)
    chosen = (next((name for name in names if name in known), names[0]) for names in choices)
    return [(name, name in known) for name in chosen]


def _redactors(policy: Policy) -> list[Redactor]:
    """An act names no system, so every system's privacy applies."""
    return [redactor_for(settings) for settings in active_privacy(policy)]


def _names(run_id: str, redactors: list[Redactor]) -> list[str]:
    names = (each.name(run_id, MAX_ID_CHARS) for each in redactors)
    return [*dict.fromkeys(name for name in names if name != run_id), run_id]
