"""Replays the runs of a log."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from driftline.audit.in_force import policy_in_force
from driftline.audit.logs import Caveats, audit_log
from driftline.audit.replay import StartRemovedError
from driftline.audit.selection import Selection
from driftline.cli.inputs.source import OnSteps, OnSummary
from driftline.cli.output.terminal import count, first_few, warn
from driftline.events.policy import Policy
from driftline.log.connect import open_log
from driftline.log.settings import KafkaSettings
from driftline.processor.partition import FoldResult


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

    def policy_in_force(self) -> Policy | None:
        async def read() -> Policy | None:
            async with open_log(self.where, read_only=True) as log:
                return await policy_in_force(log)

        return asyncio.run(read())


def report_caveats(caveats: Caveats, selection: Selection) -> None:
    if asked := selection.named_runs & caveats.cut_runs:
        raise StartRemovedError(min(asked))
    if cut := sorted(caveats.cut_runs):
        names = first_few(cut, 10)
        warn(f"left out {count(len(cut), 'run')} whose start retention has removed: {names}")
    if caveats.unforwarded_turns:
        turns = count(caveats.unforwarded_turns, "turn")
        warn(f"left out {turns} that no processor has yet moved to the run's partition")
    if caveats.dead_letters:
        warn(f"passed over {count(caveats.dead_letters, 'record')} that the dead letters explain")
    if caveats.other_fold_versions:
        versions = ", ".join(map(str, sorted(caveats.other_fold_versions)))
        warn(f"some turns were folded live by fold version {versions}; only that release can prove them")
