"""What each tier flags among real runs whose outcome is known, source by source."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.evaluation import peers, recorded
from benchmarks.evaluation.cases import Event
from benchmarks.evaluation.scores import Share
from driftline.audit.offline import audit_turns
from driftline.events.outputs import Summary
from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy

RULES = ("Pages", "All findings", "Findings and signs", "Gemini CLI", "OpenHands")
TIER_COLUMNS = ("Source", "Failed / successful runs", *RULES)
NAME_COLUMNS = ("Kind or sign", "Failed runs", "Successful runs")
ALL = "All"


class Tiers:
    def __init__(self, corpus: Path, unseen: bool) -> None:
        """Of the tasks that were kept unseen, or else of the others."""
        self.shares = defaultdict[tuple[str, str, bool], Share](Share)
        """By source, rule and success."""
        self._names = Counter[tuple[str, bool]]()
        self._sources = []
        for source, runs in recorded.outcome_sources(corpus):
            self._sources.append(source)
            for turns, label in runs:
                if recorded.is_unseen(label["task_id"]) is unseen:
                    self._add(source, turns, label["success"])

    def _add(self, source: str, turns: list[Event], success: bool) -> None:
        (summary,) = audit_turns(map(validate_turn, turns), Policy())
        for rule, flagged in zip(RULES, _flags(summary, turns), strict=True):
            for row in (source, ALL):
                self.shares[row, rule, success].add(flagged)
        names = {f"`{each.kind}`" for each in summary.findings} | {each.name for each in summary.signs}
        self._names.update((name, success) for name in names)

    def by_source(self) -> Iterator[list[str]]:
        """Each cell has the failed runs flagged, and then the successful ones."""
        for source in (*self._sources, ALL):
            pairs = [[self.shares[source, rule, success] for success in (False, True)] for rule in RULES]
            totals = " / ".join(str(share.total) for share in pairs[0])
            yield [source, totals, *(" / ".join(str(share.hits) for share in pair) for pair in pairs)]
        yield ["All, in %", "", *(" / ".join(f"{100 * share.rate:.1f}" for share in pair) for pair in pairs)]

    def by_name(self) -> Iterator[list[str]]:
        for name in sorted({name for name, _ in self._names}):
            yield [name, str(self._names[name, False]), str(self._names[name, True])]


def _flags(summary: Summary, turns: list[Event]) -> tuple[bool, ...]:
    return (
        any(finding.severity == "critical" for finding in summary.findings),
        bool(summary.findings),
        bool(summary.findings or summary.signs),
        peers.gemini_cli(turns) is not None,
        peers.openhands(turns) is not None,
    )
