"""What the list's filters match a run by. The index and a report's page are both given these."""

from typing import Annotated, get_args

import msgspec
from xxhash import xxh3_64_hexdigest

from driftline.events.acts import FindingState
from driftline.events.outputs import Finding, Phase, Status, Summary
from driftline.observer.state import KINDS

MAX_PAGE = 1000

STATES: tuple[FindingState, ...] = ("open", "acknowledged", "resolved", "false")
"""The most urgent first."""
STANDINGS = (*STATES, "unmeasured", "ok")

_CHOICES = {
    "status": get_args(Status),
    "standing": STANDINGS,
    "kind": tuple(KINDS),
    "phase": get_args(Phase),
    "condition": ("raw", "sanitized"),
    "sort": ("findings", "recent", "risk"),
}
_MAX_SIGNS_RANKED = 9


class RunQuery(msgspec.Struct, forbid_unknown_fields=True):
    """The parameters of GET /v1/runs."""

    q: Annotated[str, msgspec.Meta(max_length=1000)] = ""
    status: str | None = None
    standing: str | None = None
    system: str | None = None
    kind: str | None = None
    tag: Annotated[list[str], msgspec.Meta(max_length=20)] = []
    phase: str | None = None
    experiment: str | None = None
    condition: str | None = None
    cause: str | None = None
    sort: str = "findings"
    limit: Annotated[int, msgspec.Meta(ge=0, le=MAX_PAGE)] = 100
    offset: Annotated[int, msgspec.Meta(ge=0, le=2**53)] = 0

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise ValueError(f"`{name}` is one of {', '.join(choices)}")
        if not all(":" in tag for tag in self.tag):
            raise ValueError("`tag` is KEY:VALUE, such as release:v2")

    def labels(self) -> list[str]:
        """Those that a run must have."""
        names = ("system", "kind", "phase", "experiment", "condition", "cause")
        given = [(name, getattr(self, name)) for name in names] + [("tag", tag) for tag in self.tag]
        return [f"{name}={value}" for name, value in given if value is not None]


def labels_of(run: Summary) -> list[str]:
    labels = [f"system={run.system}"]
    if run.experiment is not None:
        labels.append(f"experiment={run.experiment}")
    if run.condition is not None:
        labels.append(f"condition={run.condition}")
    if run.log is not msgspec.UNSET:
        labels.append(f"phase={run.log.phase}")
    if run.findings:
        labels += dict.fromkeys(f"kind={finding.kind}" for finding in run.findings)
        labels += dict.fromkeys(f"cause={cause_of(finding)}" for finding in run.findings)
    for key, value in run.tags.items():
        labels.append(f"tag={key}:{value}")
    return labels


def words_of(run: Summary) -> str:
    """What a search looks in."""
    words = [run.run_id, run.system, run.experiment, run.cohort, run.model, *run.tags.values(), *run.agents]
    for finding in run.findings:
        words += finding.kind, finding.message
    return " ".join(filter(None, words)).casefold()


def cause_of(finding: Finding) -> str:
    cause = (finding.system, finding.kind, finding.name, finding.agent, finding.tool)
    return xxh3_64_hexdigest(msgspec.json.encode(cause))


def state_of(run: Summary, finding: Finding) -> FindingState:
    """What a person has said of it, or else whether the processor still holds it open."""
    if finding.state and finding.state != "open":
        return finding.state
    return "open" if run.log is msgspec.UNSET or finding.id in run.log.open_findings else "resolved"


def standing_of(run: Summary) -> str:
    """The state of its most urgent finding, or else its status."""
    return (
        min((state_of(run, each) for each in run.findings), key=STATES.index) if run.findings else run.status
    )


def rank_of(run: Summary, finding: Finding) -> int:
    return 2 * STATES.index(state_of(run, finding)) + (finding.severity != "critical")


def urgency(run: Summary) -> int:
    """Lowest first: findings by state, each critical before warning; then more kinds of sign before fewer."""
    if run.findings and (ranks := [rank_of(run, each) for each in run.findings if each.state != "false"]):
        return min(ranks)
    signs = len({sign.name for sign in run.signs}) if run.signs else 0
    return 2 * len(STATES) + max(0, _MAX_SIGNS_RANKED - signs)
