"""The two things that an audit can replay, files and a log, behind one call."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from driftline.audit.history import RunHistory, merge_embeddings
from driftline.audit.logs import Caveats, audit_log
from driftline.audit.offline import audit_turns
from driftline.audit.replay import StartRemovedError
from driftline.audit.selection import Selection, select_turns
from driftline.cli.files import InputFiles
from driftline.cli.shards import audit_in_shards
from driftline.cli.summaries import count
from driftline.cli.terminal import warn
from driftline.events.controls import Control
from driftline.events.outputs import Summary
from driftline.events.parsing import Arrival
from driftline.events.policy import Policy
from driftline.log.connect import open_log
from driftline.log.settings import KafkaSettings
from driftline.observer.step import Step
from driftline.processor.enrich import Enrichers
from driftline.processor.partition import FoldResult

OnSummary = Callable[[Summary], None]
OnSteps = Callable[[list[Step], list[Control]], None]


class Source(Protocol):
    def replay(self, policy: Policy | None, on_summary: OnSummary, on_steps: OnSteps | None = None) -> None:
        """Without a policy, a log is replayed under those that it recorded and files under the default."""


@dataclass
class FileSource:
    files: InputFiles
    selection: Selection = field(default_factory=Selection)
    enrichers: Enrichers = ()
    kept: list[Arrival] | None = None
    """The turns, where the input must be gone through twice and cannot be read twice."""
    jobs: int = 1
    refused: int = 0
    """The turns that were valid, but could not join their run."""

    def replay(self, policy: Policy | None, on_summary: OnSummary, on_steps: OnSteps | None = None) -> None:
        policy = policy or Policy()
        if self.jobs > 1 and on_steps is None and not self.enrichers:
            summaries = audit_in_shards(self.files, self.selection, policy, self.jobs, self._refuse)
        else:
            summaries = audit_turns(
                select_turns(self.files if self.kept is None else self.kept, self.selection),
                policy,
                self.enrichers,
                on_steps and (lambda steps: on_steps(steps, [])),
                lambda error: self._refuse(f"{self.files.place}: {error}"),
            )
        for summary in summaries:
            on_summary(summary)

    def _refuse(self, message: str) -> None:
        self.refused += 1
        warn(message)


@dataclass
class LogSource:
    where: KafkaSettings | Path
    selection: Selection
    tags: Mapping[str, str] = field(default_factory=dict)
    """Only runs that have these are given."""
    located: bool = False
    """Summaries say where and when their runs lie, as a report wants."""
    _warned: bool = False
    _ends: dict[int, int] = field(default_factory=dict)

    def replay(self, policy: Policy | None, on_summary: OnSummary, on_steps: OnSteps | None = None) -> None:
        caveats = Caveats()

        def on_batch(batch: FoldResult) -> None:
            if on_steps is not None:
                on_steps(batch.outputs.steps, batch.controls)

        async def replay_log() -> None:
            async with open_log(self.where, read_only=True) as log:
                async for summary in audit_log(
                    log, self.selection, policy, caveats, on_batch, self._ends, self.located
                ):
                    if self.tags.items() <= summary.tags.items():
                        on_summary(summary)

        asyncio.run(replay_log())
        if not self._warned:
            self._warned = True
            report_caveats(caveats, self.selection)


def report_caveats(caveats: Caveats, selection: Selection) -> None:
    if asked := selection.named_runs & caveats.cut_runs:
        raise StartRemovedError(min(asked))
    if cut := sorted(caveats.cut_runs):
        names = ", ".join(cut[:10]) + (", ..." if len(cut) > 10 else "")
        warn(f"left out {count(len(cut), 'run')} whose start retention has removed: {names}")
    if caveats.unforwarded_turns:
        turns = count(caveats.unforwarded_turns, "turn")
        warn(f"left out {turns} that no processor has yet moved to the run's partition")
    if caveats.dead_letters:
        warn(f"passed over {count(caveats.dead_letters, 'record')} that the dead letters explain")
    if caveats.other_fold_versions:
        versions = ", ".join(map(str, sorted(caveats.other_fold_versions)))
        warn(f"some turns were folded live by fold version {versions}; only that release can prove them")


def histories(source: Source, policy: Policy | None) -> list[RunHistory]:
    """Keeps every selected turn in memory."""
    steps = defaultdict[str, list[Step]](list)
    controls = defaultdict[str, list[Control]](list)
    found = []

    def on_steps(folded: list[Step], applied: list[Control]) -> None:
        for step in folded:
            steps[step.signals.run_id].append(step)
        for control in applied:
            controls[control.run_id].append(control)

    def on_summary(summary: Summary) -> None:
        own = steps.pop(summary.run_id, [])
        merge_embeddings(own, controls.pop(summary.run_id, []))
        rules = own[-1].policy if own else (policy or Policy()).for_system(summary.system)
        found.append(RunHistory(summary, own, rules))

    if isinstance(source, LogSource):
        source = replace(source, located=True)
    source.replay(policy, on_summary, on_steps)
    return found
