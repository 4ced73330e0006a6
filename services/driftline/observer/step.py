"""What the fold hands to each of its parts, and what they hand back."""

import msgspec

from driftline.events.outputs import Finding, Kind, Severity, Signals
from driftline.events.policy import SystemPolicy
from driftline.events.reading import Reading
from driftline.events.turn import Turn


class Alarm(msgspec.Struct, gc=False):
    """A detector's word that its condition holds on this turn. The first of a kind becomes a finding."""

    kind: Kind
    severity: Severity
    message: str


class Step(msgspec.Struct, gc=False):
    """One turn, in its place in the run. Each part fills in its own fields of `signals`."""

    number: int
    seat: int
    """Stands for the agent in state: a small number, of which a run has a bounded count."""
    turn: Turn
    reading: Reading
    policy: SystemPolicy
    signals: Signals
    open_findings: list[Finding]
    body: bytes = b""
    """The event as it was chained."""
    task: str | None = None
    """The run's task as of this turn. The corridor fills it in."""

    def is_open(self, kind: Kind, severity: Severity) -> bool:
        """Lets a detector skip wording an alarm that would change nothing."""
        for finding in self.open_findings:  # noqa: SIM110 - any() with a generator is three times slower
            if finding.kind == kind and finding.severity == severity:
                return True
        return False
