"""Gauges read from run state at each scrape, so that they survive a restart and follow a rebalance."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import get_args

from driftline.events.outputs import BasinState, Finding, Status
from driftline.events.policy import Policy
from driftline.exporter import catalog
from driftline.exporter.links import audit_command, dashboard_key, turn_path
from driftline.exporter.samples import Samples
from driftline.exporter.tally import FINDING_TYPES
from driftline.observer.state import RunState
from driftline.observer.summary import Standing, standing, summarize

RUN_SIGNALS = (
    "turns",
    "confidence",
    "lock_in",
    "cycle_reinforcement",
    "tsi",
    "basin_score",
    "decision_error",
    "basin_formation_turn",
    "closure_turn",
    "amplification_turn",
    "scc",
    "cv_rate",
    "pf_rate",
    "ld_rate",
)


class Census:
    def __init__(
        self,
        policy: Policy,
        label_of: Callable[[str], str],
        max_named: int,
        source: Sequence[str],
        silenced: Mapping[str, float],
    ) -> None:
        self.policy = policy
        self._label_of = label_of
        self._max_named = max_named
        self._source = source
        self._silenced = silenced
        self._named: set[str] = set()

    def report(
        self,
        samples: Samples,
        runs: Iterable[RunState],
        packed: Iterable[Standing | None],
        starts: Mapping[str, float],
    ) -> None:
        counts = Counter(filter(None, packed))
        paging: list[tuple[Finding, RunState]] = []
        for run in runs:
            if run.open_findings:
                # An earlier run of this id may have had a finding of the same id.
                started_at = starts.get(run.run_id, 0.0)
                paging += [
                    (finding, run)
                    for finding in run.open_findings
                    if not finding.backfill and self._silenced.get(finding.id, -1.0) < started_at
                ]
            if (counted_as := standing(run)) is not None:
                counts[counted_as] += 1
        for (system, status, basin), count in counts.items():
            label = self._label_of(system)
            samples.add(catalog.RUNS, count, label, status)
            if basin is not None:
                samples.add(catalog.BASIN_RUNS, count, label, basin)
        self._report_findings(samples, paging)

    def report_zeros(self, samples: Samples, label: str) -> None:
        for finding_type in FINDING_TYPES:
            samples.add(catalog.OPEN_FINDINGS, 0, label, *finding_type)
        for status in get_args(Status):
            samples.add(catalog.RUNS, 0, label, status)
        for basin in get_args(BasinState):
            samples.add(catalog.BASIN_RUNS, 0, label, basin)

    def _report_findings(self, samples: Samples, paging: list[tuple[Finding, RunState]]) -> None:
        # A finding keeps its name until it resolves; losing it would resolve its page early.
        earlier, self._named = self._named, set()
        paging.sort(key=lambda entry: entry[0].id not in earlier)
        opened: Counter[tuple[str, str, str]] = Counter()
        named: Counter[tuple[str, str, str]] = Counter()
        slots_used: Counter[tuple[str, str]] = Counter()
        runs: dict[str, RunState] = {}
        for finding, run in paging:
            group: tuple[str, str, str] = (self._label_of(finding.system), finding.kind, finding.severity)
            opened[group] += 1
            # Each system's first is free, so that a storm in one cannot take the names from all others.
            if opened[group] > 1:
                if slots_used[group[1:]] >= self._max_named - 1:
                    continue
                slots_used[group[1:]] += 1
            named[group] += 1
            self._named.add(finding.id)
            self._report_named(samples, finding)
            runs[run.run_id] = run
        for group, count in opened.items():
            samples.add(catalog.OPEN_FINDINGS, count, *group)
            if count > named[group]:
                self._report_unnamed(samples, count - named[group], *group)
        for run in runs.values():
            summary = summarize(run, self.policy)
            labels = (run.system, run.run_id, dashboard_key(run.run_id))
            for signal in RUN_SIGNALS:
                samples.add(catalog.RUN_SIGNAL, getattr(summary, signal), *labels, signal)

    def _report_named(self, samples: Samples, finding: Finding) -> None:
        samples.add(
            catalog.RUN_FINDINGS,
            1,
            finding.system,
            finding.run_id,
            dashboard_key(finding.run_id),
            finding.kind,
            finding.name or "",
            finding.severity,
            finding.agent,
            str(finding.turn),
            "".join(c if c.isprintable() else " " for c in finding.message),
            turn_path(finding.run_id, finding.turn),
            audit_command(["--run", finding.run_id], self._source),
        )

    def _report_unnamed(self, samples: Samples, count: int, system: str, kind: str, severity: str) -> None:
        replay = audit_command([] if system == catalog.OVERFLOW else ["--system", system], self._source)
        message = "More runs have this finding than can be named."
        labels = (
            system,
            catalog.OVERFLOW,
            catalog.OVERFLOW,
            kind,
            "",
            severity,
            "",
            "",
            message,
            "/",
            replay,
        )
        samples.add(catalog.RUN_FINDINGS, count, *labels)
