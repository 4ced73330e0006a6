"""What the runtimes and the gateway report to, and what /metrics reads."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import chain
from types import MappingProxyType
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from driftline.events.controls import Judgement
from driftline.events.outputs import Finding, Summary
from driftline.events.parsing import Refusal
from driftline.events.policy import CorridorSpec, Policy
from driftline.events.turn import DEFAULT_SYSTEM, Turn
from driftline.exporter import catalog
from driftline.exporter.catalog import OVERFLOW, Metric
from driftline.exporter.census import Census
from driftline.exporter.releases import Totals
from driftline.exporter.samples import Distribution, Samples
from driftline.exporter.tally import Tally
from driftline.observer.findings import Outputs
from driftline.observer.fold import FOLD_VERSION
from driftline.observer.state import RunState
from driftline.observer.summary import Standing

MAX_SYSTEMS = 50
MAX_NAMED_FINDINGS = 50

_DEFAULT_CORRIDOR = CorridorSpec()
_REASONS: tuple[str, ...] = get_args(Refusal)
_ROUTES = ("turns", "traces", "logs")
_INGEST_OUTCOMES = ("accepted", "rejected", "clipped", "ignored", "no_content", "dropped_attributes")
_ENRICHERS = ("embeddings", "judges")
_ENRICHMENT_OUTCOMES = ("measured", "dropped", "failed")
# For the counters whose labels come from our own code, in case that ever passes on a client's text.
_MAX_COUNTER_SERIES = 200


@dataclass
class PartitionStatus:
    """A partition that this process owns, with its state restored."""

    partition: int
    runs: Iterable[RunState]
    """The live runs and those with open findings; also, for a moment, runs that have just ended."""
    lag: int
    """Records in the log that have not been folded."""
    progress_at: float
    """When it last folded a batch or heard from the log that there was nothing to fold, in epoch seconds."""
    starts: Mapping[str, float] = field(default_factory=dict)
    """When each run with an open finding began."""
    packed: Iterable[Standing | None] = ()
    """How the live runs stand that are not among `runs`. None of them has an open finding."""


class Exporter:
    """Every call comes from one event loop.

    `source` is the options by which `driftline audit` reaches this log; pages carry them, so no secret.
    `silenced` says, by a finding's id, when a person stopped its page.
    """

    def __init__(
        self,
        policy: Policy,
        source: Sequence[str] = (),
        *,
        max_systems: int = MAX_SYSTEMS,
        max_named_findings: int = MAX_NAMED_FINDINGS,
        silenced: Mapping[str, float] = MappingProxyType({}),
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.policy_refused: Callable[[], bool] = lambda: False
        self._policy = policy
        self._clock = clock
        self._max_systems = max_systems
        self._tallies: dict[str, Tally] = {}
        self._census = Census(
            policy, lambda system: self._tally(system).label, max_named_findings, source, silenced
        )
        self._counts: Counter[tuple[Metric, tuple[str, ...]]] = Counter()
        self._request_seconds = {
            route: Distribution(catalog.REQUEST_SECONDS) for route in (*_ROUTES, OVERFLOW)
        }
        self._receivers: dict[str, tuple[int, bool]] = {}
        self._dead_letter_at: dict[str, float] = {}
        self._partitions: Callable[[], Iterable[PartitionStatus]] | None = None
        self._partition_count = 0
        self._progress_at = clock()
        self._process = ProcessCollector(registry=None)
        self._version = version("driftline")
        for route in _ROUTES:
            self._count(catalog.REQUESTS, 0, route, "200")
            for outcome in _INGEST_OUTCOMES:
                self.count_ingested(route, outcome, 0)

    def watch(self, partitions: Callable[[], Iterable[PartitionStatus]], total: int) -> None:
        """Called once, by a process that has a processor. `total` is the log's partition count."""
        self._partitions, self._partition_count = partitions, total
        # increase() misses a series' first value, so all that can be foreseen start at zero.
        self.adopt(self._policy)
        self.count_forwarded(0)
        for reason in _REASONS:
            self._count(catalog.DEAD_LETTERS, 0, reason)
        for enricher in _ENRICHERS:
            for outcome in _ENRICHMENT_OUTCOMES:
                self.count_enrichment(enricher, outcome, 0)

    def adopt(self, policy: Policy) -> None:
        self._policy = self._census.policy = policy
        if self._partitions is not None:
            # A system that the policy names keeps its own label, whatever else arrives.
            for system in (DEFAULT_SYSTEM, *policy.systems):
                self._tallies.setdefault(system, Tally(system, policy))
        for system, tally in self._tallies.items():
            tally.min_target_fire = policy.for_system(system).anchor.min_target_fire

    def observe(self, outputs: Outputs) -> None:
        """Each batch that the processor folded, after duplicates are dropped."""
        now, known = self._clock(), self._tallies.get
        for step in outputs.steps:
            system = step.signals.system
            (known(system) or self._tally(system)).add(step, now)
        for finding in outputs.findings:
            self._count_finding(finding)

    def observe_run(self, run: Summary, counted: Totals | None) -> Totals | None:
        """Each summary that is published. What it returns must come back as `counted` with the next."""
        tally, now = self._tally(run.system), self._clock()
        tally.blind_runs.add(run, now)
        return tally.releases.add(run, counted, now)

    def observe_ending(self, record: Turn) -> None:
        """A span of a model call that failed makes no turn, so `observe` never sees it."""
        failed = record.ending is not None and record.ending.how == "error"
        if failed and record.model and record.span and record.span.role == "scope" and not record.backfill:
            self._tally(record.system).models.add(record.model, failed=True)

    def observe_embedding(self, system: str, semantic_drift: float) -> None:
        """A model's measurement, which reaches the fold after its turn."""
        tally = self._tally(system)
        tally.semantic_drift.add(semantic_drift)
        limit = (self._policy.for_system(system).corridor or _DEFAULT_CORRIDOR).max_semantic_drift
        tally.breaches["semantic_drift"] += limit is not None and semantic_drift > limit

    def observe_judgement(self, run: RunState, judgement: Judgement) -> None:
        """The model judges' answers for one turn, which reach the fold after it."""
        self._tally(run.system).add_judgement(judgement.scores, run.backfill, self._clock())

    def count_dead_letter(self, reason: str) -> None:
        """`reason` is one of events.parsing.Refusal."""
        reason = reason if reason in _REASONS else OVERFLOW
        self._count(catalog.DEAD_LETTERS, 1, reason)
        self._dead_letter_at[reason] = self._clock()

    def count_disorder(self, system: str, duplicates: int, late: int, gaps: int) -> None:
        tally = self._tally(system)
        tally.duplicates += duplicates
        tally.blind["late"] += late
        tally.blind["gap"] += gaps

    def count_forwarded(self, records: int) -> None:
        self._count(catalog.FORWARDED, records)

    def count_enrichment(self, enricher: str, outcome: str, jobs: int) -> None:
        """`embeddings` or `judges`; `measured`, `dropped` (the queue was full) or `failed`."""
        self._count(catalog.ENRICHMENTS, jobs, enricher, outcome)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        """A gateway request to `turns` or `traces`."""
        route = route if route in _ROUTES else OVERFLOW
        self._count(catalog.REQUESTS, 1, route, str(status))
        self._request_seconds[route].add(seconds)

    def count_ingested(self, route: str, outcome: str, count: int) -> None:
        """See `catalog.INGESTED` for the routes and outcomes."""
        self._count(catalog.INGESTED, count, route, outcome)

    def count_notification(self, receiver: str, outcome: str) -> None:
        """`sent` or `failed`."""
        self._count(catalog.NOTIFICATIONS, 1, receiver, outcome)

    def note_notifications(self, receiver: str, waiting: int, failing: bool) -> None:
        self._receivers[receiver] = waiting, failing
        for outcome in ("sent", "failed"):
            self._count(catalog.NOTIFICATIONS, 0, receiver, outcome)

    def render(self) -> bytes:
        """The Prometheus text format."""
        samples, now = Samples(), self._clock()
        samples.add(catalog.BUILD, 1, self._version, str(FOLD_VERSION), self._policy.digest)
        samples.add(catalog.POLICY_REFUSED, int(self.policy_refused()))
        for receiver, (waiting, failing) in self._receivers.items():
            samples.add(catalog.NOTIFY_WAITING, waiting, receiver)
            samples.add(catalog.NOTIFY_FAILING, int(failing), receiver)
        if self._partitions is not None:
            self._report_partitions(samples, list(self._partitions()))
        for tally in self._tallies.values():
            tally.report(samples, now)
            self._census.report_zeros(samples, tally.label)
        for (metric, labels), count in self._counts.items():
            samples.add(metric, count, *labels)
        for reason, at in self._dead_letter_at.items():
            samples.add(catalog.LAST_DEAD_LETTER, at, reason)
        for route, seconds in self._request_seconds.items():
            samples.add_distribution(catalog.REQUEST_SECONDS, seconds, route)
        registry = CollectorRegistry()
        registry.register(samples)
        registry.register(self._process)
        return generate_latest(registry)

    def _report_partitions(self, samples: Samples, owned: list[PartitionStatus]) -> None:
        samples.add(catalog.PARTITIONS, self._partition_count)
        self._progress_at = min((each.progress_at for each in owned), default=self._progress_at)
        samples.add(catalog.LAST_PROGRESS, self._progress_at)
        for each in owned:
            samples.add(catalog.LAG, each.lag, str(each.partition))
        starts = {run_id: at for each in owned for run_id, at in each.starts.items()}
        runs = chain.from_iterable(each.runs for each in owned)
        self._census.report(samples, runs, chain.from_iterable(each.packed for each in owned), starts)

    def _tally(self, system: str) -> Tally:
        if system not in self._tallies and len(self._tallies) >= self._max_systems:
            system = OVERFLOW
        return self._tallies.get(system) or self._tallies.setdefault(system, Tally(system, self._policy))

    def _count_finding(self, finding: Finding) -> None:
        if not finding.backfill:
            self._tally(finding.system).findings[finding.kind, finding.severity] += 1

    def _count(self, metric: Metric, amount: int, *labels: str) -> None:
        if (metric, labels) not in self._counts and len(self._counts) >= _MAX_COUNTER_SERIES:
            labels = (OVERFLOW,) * len(labels)
        self._counts[metric, labels] += amount
