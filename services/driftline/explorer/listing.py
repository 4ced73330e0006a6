"""What the list's filters match a run by. The index and a report's page are both given these."""

from typing import Annotated, Literal

import msgspec

from driftline.events.outputs import Phase, Status, Summary
from driftline.observer.state import KINDS

MAX_PAGE = 1000


class RunQuery(msgspec.Struct, forbid_unknown_fields=True):
    """The parameters of GET /v1/runs."""

    q: Annotated[str, msgspec.Meta(max_length=1000)] = ""
    status: Status | None = None
    system: str | None = None
    kind: str | None = None
    tag: Annotated[list[str], msgspec.Meta(max_length=20)] = []
    phase: Phase | None = None
    experiment: str | None = None
    condition: Literal["raw", "sanitized"] | None = None
    sort: Literal["findings", "recent"] = "findings"
    limit: Annotated[int, msgspec.Meta(ge=0, le=MAX_PAGE)] = 100
    offset: Annotated[int, msgspec.Meta(ge=0, le=2**53)] = 0

    def __post_init__(self) -> None:
        if self.kind is not None and self.kind not in KINDS:
            raise ValueError(f"`kind` is one of {', '.join(KINDS)}")
        if not all(":" in tag for tag in self.tag):
            raise ValueError("`tag` is KEY:VALUE, such as release:v2")

    def labels(self) -> list[str]:
        """Those that a run must have."""
        names = ("system", "kind", "phase", "experiment", "condition")
        given = [(name, getattr(self, name)) for name in names] + [("tag", tag) for tag in self.tag]
        return [f"{name}={value}" for name, value in given if value is not None]


def labels_of(run: Summary) -> list[str]:
    labels = [("system", run.system), ("experiment", run.experiment), ("condition", run.condition)]
    labels += [("phase", run.log.phase)] if run.log is not msgspec.UNSET else []
    labels += [("kind", finding.kind) for finding in run.findings]
    labels += [("tag", f"{key}:{value}") for key, value in run.tags.items()]
    return [f"{name}={value}" for name, value in labels if value is not None]


def words_of(run: Summary) -> str:
    """What a search looks in."""
    words = [run.run_id, run.system, run.experiment, run.cohort, run.model, *run.tags.values(), *run.agents]
    words += [f"{finding.kind} {finding.message}" for finding in run.findings]
    return " ".join(filter(None, words)).casefold()


def urgency(run: Summary) -> int:
    """Lowest first: open findings, then resolved ones, each critical before warning; then the rest."""
    lowest = 4
    for finding in run.findings:
        resolved = run.log is not msgspec.UNSET and finding.id not in run.log.open_findings
        lowest = min(lowest, 2 * resolved + (finding.severity != "critical"))
    return lowest
