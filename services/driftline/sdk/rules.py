"""A corridor's settings, and the route that they give for a turn."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from driftline.events.outputs import Finding, Route, Signals
from driftline.events.policy import CorridorSpec, Policy
from driftline.events.turn import Turn
from driftline.observer.detectors.corridor.corridor import LIMITS, describe_breach
from driftline.sdk.client import BaseClient
from driftline.sdk.decision import Decision, strictness
from driftline.sdk.fields import Tags


@dataclass(frozen=True)
class Rules:
    system: str
    tags: Tags
    policy: Policy
    spec: CorridorSpec | None
    on_finding_kind: dict[str, Route]
    max_rewinds: int
    client: BaseClient | None
    measure_drift: Callable[[str, Turn], float | None] | None
    """From the run's task and a turn."""
    on_finding: Callable[[Finding], object] | None

    @property
    def routes(self) -> set[Route]:
        """Every route that these rules name."""
        limits = () if self.spec is None else (self.spec.on_warning, self.spec.on_violation)
        return {*self.on_finding_kind.values(), *limits}

    def acts_on(self, finding: Finding) -> bool:
        return self.on_finding_kind.get(finding.kind, "continue") != "continue"

    def decide(
        self, signals: Signals, holding: Iterable[Finding], waived: Collection[str], rewinds: int
    ) -> Decision:
        """The strictest route of any cause. `holding` are the findings whose condition holds on this turn."""
        holding = [
            finding for finding in holding if finding.kind in self.on_finding_kind.keys() - set(waived)
        ]
        breached = {name: route for name, route in self._breaches(signals).items() if name not in waived}
        findings = [finding for finding in holding if self.acts_on(finding)]
        breaches = {name: route for name, route in breached.items() if route != "continue"}
        routes = {finding.kind: self.on_finding_kind[finding.kind] for finding in findings} | breaches
        if not routes:
            stable = not (holding or breached) and signals.basin_state in (None, "open")
            return Decision(signals=signals, stable=stable)

        sentences = [finding.message for finding in findings]
        if breaches and self.spec is not None:
            sentences.append(describe_breach(replace(signals, corridor_breaches=tuple(breaches)), self.spec))
        route = max(routes.values(), key=strictness)
        # Going back would only spend more steps.
        if route == "rewind" and "step_count" in routes:
            route = "halt"
        elif route == "rewind" and rewinds >= self.max_rewinds:
            route = "halt"
            sentences.append(f"No rewind is left (max_rewinds is {self.max_rewinds}).")
        return Decision(route, " ".join(sentences), tuple(routes), signals=signals)

    def _breaches(self, signals: Signals) -> dict[str, Route]:
        if (spec := self.spec) is None:
            return {}
        return {
            name: spec.on_violation if LIMITS[name].violation else spec.on_warning
            for name in signals.corridor_breaches
        }
