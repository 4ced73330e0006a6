"""What the comparison keeps of a run: little enough to hold a few hundred thousand in memory."""

import sys
from datetime import UTC, datetime
from functools import lru_cache

import msgspec

from driftline.events.outputs import Summary

AMOUNTS = {
    "turns": "Turns",
    "tokens": "Tokens",
    "cost_usd": "Cost in USD",
    "duration_s": "Duration in seconds",
    "tool_errors": "Share of tool calls that fail",
    "cv_rate": "Cv: outputs that differ from the expected",
    "pf_rate": "Pf: outputs that do not parse",
    "ld_rate": "Ld: outputs that break the contract's logic",
}
"""The measures that are a number for each run, with their titles. More is worse."""

UNMEASURED = "unmeasured"
_TIME_FORMATS = {"day": "%Y-%m-%d", "hour": "%Y-%m-%dT%H:00Z"}
_LAST_SECOND = 253_402_300_799


class Mark(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Something that a run has or has not: a kind of finding, a sign, or being unmeasured."""

    measure: str
    agent: str | None = None
    tool: str | None = None


class RunFacts(msgspec.Struct, array_like=True, gc=False):
    run_id: str
    system: str
    started_at: float | None
    model: str | None
    tags: dict[str, str]
    success: bool | None
    marks: tuple[Mark, ...]
    amounts: tuple[float | None, ...]
    """In the order of AMOUNTS, and None where one was not measured."""
    tools: dict[str, tuple[int, int]]
    fold_version: int
    """Another version has other detectors, so its runs cannot be compared with this one's."""

    def group(self, key: str) -> str | None:
        """`key` is a tag, `model`, `day` or `hour`. Times are in UTC."""
        if key not in _TIME_FORMATS:
            return self.model if key == "model" else self.tags.get(key)
        if self.started_at is None or not 0 <= self.started_at <= _LAST_SECOND:
            return None
        return _spell_hour(self.started_at // 3600, key)


@lru_cache(maxsize=4096)
def _spell_hour(hour: float, key: str) -> str:
    return datetime.fromtimestamp(hour * 3600, UTC).strftime(_TIME_FORMATS[key])


def run_facts(run: Summary) -> RunFacts:
    """A finding that somebody has marked false does not count."""
    marks = []
    if run.findings or run.signs:
        marks += [Mark(each.kind, each.agent, each.tool) for each in run.findings if each.state != "false"]
        marks += map(Mark, dict.fromkeys(sign.name for sign in run.signs))
    if run.status == "unmeasured":
        marks.append(Mark(UNMEASURED))
    tools, calls, errors = {}, 0, 0
    for name, counts in run.tools.items():
        tools[sys.intern(name)], calls, errors = counts, calls + counts[0], errors + counts[1]
    spending = run.turns, run.tokens, run.cost_usd, run.duration_s
    shares = errors / calls if calls else None, run.cv_rate, run.pf_rate, run.ld_rate
    logged_at = None if run.log is msgspec.UNSET else run.log.started_at
    return RunFacts(
        run_id=run.run_id,
        system=sys.intern(run.system),
        started_at=logged_at if run.started_at is None else run.started_at,
        model=run.model and sys.intern(run.model),
        tags=run.tags,
        success=run.outcome,
        marks=tuple(marks),
        amounts=spending + shares,
        tools=tools,
        fold_version=run.fold_version,
    )
