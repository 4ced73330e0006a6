"""What the runtimes and the gateway report to, and what /metrics reads."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from driftline.events.policy import Policy
from driftline.observer.fold import Outputs
from driftline.observer.state import RunState


@dataclass
class PartitionStatus:
    """A partition that this process owns."""

    partition: int
    runs: Iterable[RunState]
    """The live runs and those with open findings; also, for a moment, runs that have just ended."""
    lag: int
    """Records in the log that have not been folded."""
    progress_at: float
    """When it last folded a batch or heard from the log that there was nothing to fold, in epoch seconds."""


class Exporter:
    """Every call comes from one event loop."""

    def __init__(self, policy: Policy) -> None:
        self._counts: Counter[tuple[str, ...]] = Counter()

    def watch(self, partitions: Callable[[], Iterable[PartitionStatus]], total: int) -> None:
        """Called once, by a process that has a processor. `total` is the log's partition count."""

    def observe(self, outputs: Outputs) -> None:
        """Each batch that the processor folded, after duplicates are dropped."""

    def count_dead_letter(self, reason: str) -> None:
        """`reason` is one of events.parsing.Refusal."""

    def count_disorder(self, system: str, duplicates: int, late: int, gaps: int) -> None: ...

    def count_forwarded(self, records: int) -> None: ...

    def count_enrichment(self, enricher: str, outcome: str, jobs: int) -> None:
        """`embeddings` or `judges`; `measured`, `dropped` (the queue was full) or `failed`."""

    def count_request(self, route: str, status: int, seconds: float) -> None:
        """A gateway request to `turns` or `traces`."""

    def count_ingested(self, route: str, outcome: str, count: int) -> None:
        """`turns`, `traces` or `collector`; `accepted`, `rejected`, `clipped`, `ignored` (a span that
        makes no turn), `no_content` or `dropped_attributes`."""

    def render(self) -> bytes:
        """The Prometheus text format."""
        return b""
