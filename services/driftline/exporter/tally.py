"""What one system's turns add up to in this process."""

from collections import Counter, deque
from collections.abc import Mapping
from statistics import fmean
from typing import get_args

from driftline.events.outputs import CorridorStatus, Severity
from driftline.events.policy import Policy
from driftline.exporter import catalog
from driftline.exporter.blind_runs import BlindRuns
from driftline.exporter.calls import CallTally, tool_failed
from driftline.exporter.model_judges import JudgeTally
from driftline.exporter.releases import Releases
from driftline.exporter.samples import Distribution, Samples
from driftline.observer.detectors.corridor.corridor import LIMITS
from driftline.observer.state import KINDS
from driftline.observer.step import Step

RECENT_TURNS = 100
RECENT_FOR_S = 900.0

FINDING_TYPES = [(kind, severity) for kind in KINDS for severity in get_args(Severity)]

_BLIND_REASONS = ("gap", "late", "missing", "redacted", "truncated", "clipped")


class Tally:
    def __init__(self, label: str, policy: Policy) -> None:
        self.label = label
        anchor = policy.for_system(label).anchor
        self.min_target_fire = anchor.min_target_fire
        self.tools = CallTally(catalog.TOOL_CALLS, catalog.TOOL_ERRORS)
        self.models = CallTally(catalog.MODEL_CALLS, catalog.MODEL_ERRORS)
        self.releases = Releases()
        self.blind_runs = BlindRuns(RECENT_TURNS, RECENT_FOR_S)
        self.model_judges = JudgeTally((judge.label for judge in anchor.judges), RECENT_TURNS)
        self.turns = self.backfilled = self.readable = self.evidence = self.tool_calls = self.duplicates = 0
        self.blind = dict.fromkeys(_BLIND_REASONS, 0)
        self.findings: Counter[tuple[str, Severity]] = Counter()
        # Turns on which the flag was 0, and on which it was 1.
        self.cv, self.pf, self.ld = [0, 0], [0, 0], [0, 0]
        self.statuses = dict.fromkeys(get_args(CorridorStatus), 0)
        self.breaches = dict.fromkeys(LIMITS, 0)
        self.confidence = Distribution(catalog.CONFIDENCE)
        self.lock_in = Distribution(catalog.LOCK_IN)
        self.cycle_reinforcement = Distribution(catalog.CYCLE_REINFORCEMENT)
        self.semantic_drift = Distribution(catalog.SEMANTIC_DRIFT)
        self.latency_drift = Distribution(catalog.LATENCY_DRIFT)
        self.tool_entropy = Distribution(catalog.TOOL_ENTROPY)
        self.branching_pressure = Distribution(catalog.BRANCHING_PRESSURE)
        self.retry_ratio = Distribution(catalog.RETRY_RATIO)
        self.steps = Distribution(catalog.STEPS)
        self.interactions = 0
        self.recent_readable: deque[bool] = deque(maxlen=RECENT_TURNS)
        self.recent_proxy: deque[float] = deque(maxlen=RECENT_TURNS)
        self.recent_judged: deque[tuple[float, float, bool]] = deque(maxlen=RECENT_TURNS)
        self.turn_at = self.accepted_at = 0.0

    def add(self, step: Step, now: float) -> None:
        """Runs for every turn, so it is spelt out rather than driven by a table."""
        signals, turn = step.signals, step.turn
        self.turns += 1
        self.readable += signals.readable
        if step.reading.evidence:
            self.evidence += 1
        if turn.tool is not None:
            self.tool_calls += 1
        if turn.content is not None:
            self.blind[turn.content] += 1
        elif turn.clipped:
            self.blind["clipped"] += 1

        if signals.cv is not None:
            self.cv[signals.cv] += 1
        if signals.pf is not None:
            self.pf[signals.pf] += 1
        if signals.ld is not None:
            self.ld[signals.ld] += 1
        if signals.confidence is not None:
            self.confidence.add(signals.confidence)
            if signals.lock_in is not None:
                self.lock_in.add(signals.lock_in)
            if signals.cycle_reinforcement is not None:
                self.cycle_reinforcement.add(signals.cycle_reinforcement)

        if signals.corridor_status is not None:
            self.statuses[signals.corridor_status] += 1
            for signal in signals.corridor_breaches:
                self.breaches[signal] += 1
        # A model's measurement comes later, through Exporter.observe_embedding.
        if turn.semantic_drift is not None:
            self.semantic_drift.add(max(turn.semantic_drift, 0))
        if signals.latency_drift is not None:
            self.latency_drift.add(signals.latency_drift)
        if signals.tool_entropy is not None:
            self.tool_entropy.add(signals.tool_entropy)
        if signals.branching_pressure is not None:
            self.branching_pressure.add(signals.branching_pressure)
        if signals.retry_ratio is not None:
            self.retry_ratio.add(signals.retry_ratio)
        if signals.step_count is not None:
            self.steps.add(signals.step_count)

        # Alerts read what follows, and backfill never pages.
        if turn.backfill:
            self.backfilled += 1
            return
        if now != self.turn_at:
            self._forget_if_old(now)
            self.turn_at = now
        self.recent_readable.append(signals.readable)
        if turn.tool is not None:
            self.tools.add(turn.tool.name, tool_failed(step))
        if turn.model is not None:
            ended_in_error = turn.ending is not None and turn.ending.how == "error"
            self.models.add(turn.model, ended_in_error and not tool_failed(step))
        if turn.interaction is not None:
            self.interactions += 1
        if signals.accepted and signals.p is not None:
            self.accepted_at = now
            self.recent_proxy.append(signals.p)
            if turn.interaction is not None and signals.judge_score is not None:
                self.recent_judged.append((signals.p, signals.judge_score, bool(signals.judge_fired)))

    def add_judgement(self, scores: Mapping[str, float | None], backfill: bool, now: float) -> None:
        self._forget_if_old(now)
        self.model_judges.add(scores, backfill, now)

    def report(self, samples: Samples, now: float) -> None:
        self._forget_if_old(now)
        self._report_counts(samples)
        self._report_recent(samples)
        self.blind_runs.report(samples, self.label, now)
        for part in (self.tools, self.models, self.releases):
            part.report(samples, self.label)
        self.model_judges.report(samples, self.label, self.min_target_fire)
        for metric, distribution in (
            (catalog.CONFIDENCE, self.confidence),
            (catalog.LOCK_IN, self.lock_in),
            (catalog.CYCLE_REINFORCEMENT, self.cycle_reinforcement),
            (catalog.SEMANTIC_DRIFT, self.semantic_drift),
            (catalog.LATENCY_DRIFT, self.latency_drift),
            (catalog.TOOL_ENTROPY, self.tool_entropy),
            (catalog.BRANCHING_PRESSURE, self.branching_pressure),
            (catalog.RETRY_RATIO, self.retry_ratio),
            (catalog.STEPS, self.steps),
        ):
            samples.add_distribution(metric, distribution, self.label)

    def _forget_if_old(self, now: float) -> None:
        """Otherwise the alerts of a system that has gone quiet would never resolve."""
        if now - self.turn_at > RECENT_FOR_S:
            self.recent_readable.clear()
        if now - self.accepted_at > RECENT_FOR_S:
            self.recent_proxy.clear()
            self.recent_judged.clear()
        if now - self.model_judges.answered_at > RECENT_FOR_S:
            self.model_judges.forget_recent()

    def _report_counts(self, samples: Samples) -> None:
        system = self.label
        samples.add(catalog.TURNS, self.turns, system)
        samples.add(catalog.LIVE_TURNS, self.turns - self.backfilled, system)
        samples.add(catalog.DUPLICATES, self.duplicates, system)
        samples.add(catalog.ANCHOR_INTERACTIONS, self.interactions, system)
        for kind, (passed, failed) in {"cv": self.cv, "pf": self.pf, "ld": self.ld}.items():
            samples.add(catalog.CONTRACT_CHECKS, passed + failed, system, kind)
            samples.add(catalog.CONTRACT_FAILURES, failed, system, kind)
        for finding_type in FINDING_TYPES:
            samples.add(catalog.FINDINGS, self.findings[finding_type], system, *finding_type)
        measured = {
            "any": self.readable,
            "belief": sum(self.confidence.counts),
            "evidence": self.evidence,
            "contract": sum(self.pf),
            "tool": self.tool_calls,
            "semantic_drift": sum(self.semantic_drift.counts),
        }
        for metric, counts in (
            (catalog.MEASURED, measured),
            (catalog.BLIND, self.blind),
            (catalog.CORRIDOR_TURNS, self.statuses),
            (catalog.CORRIDOR_BREACHES, self.breaches),
        ):
            for name, count in counts.items():
                samples.add(metric, count, system, name)

    def _report_recent(self, samples: Samples) -> None:
        system = self.label
        if self.recent_readable:
            samples.add(catalog.RECENT_TURNS, len(self.recent_readable), system)
            samples.add(catalog.RECENT_READABLE, fmean(self.recent_readable), system)
        if self.recent_proxy:
            samples.add(catalog.ANCHOR_MIN_TARGET_FIRE, self.min_target_fire, system)
            samples.add(catalog.ANCHOR_PROXY, 1 - fmean(self.recent_proxy), system)
        if self.recent_judged:
            p, score, target_fire = map(fmean, zip(*self.recent_judged, strict=True))
            samples.add(catalog.ANCHOR_RECENT, len(self.recent_judged), system)
            samples.add(catalog.ANCHOR_JUDGE, 1 - score, system)
            samples.add(catalog.ANCHOR_GAP, score - p, system)
            samples.add(catalog.ANCHOR_TARGET_FIRE, target_fire, system)
            samples.add(catalog.ANCHOR_INFORMATIVE, int(target_fire >= self.min_target_fire), system)
