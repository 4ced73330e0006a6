"""Replays the runs of files."""

from dataclasses import dataclass, field

from driftline.audit.offline import audit_turns
from driftline.audit.selection import Selection, select_turns
from driftline.cli.inputs.files import InputFiles
from driftline.cli.inputs.shards import audit_in_shards
from driftline.cli.inputs.source import OnSteps, OnSummary
from driftline.cli.output.terminal import warn
from driftline.events.parsing import Arrival
from driftline.events.policy import Policy
from driftline.processor.enrich import Enrichers


@dataclass
class FileSource:
    files: InputFiles
    selection: Selection = field(default_factory=Selection)
    enrichers: Enrichers = ()
    jobs: int = 1
    refused: int = 0
    """The turns that were valid, but could not join their run."""

    _kept: list[Arrival] | None = None

    def allow_second_pass(self) -> None:
        if self._kept is None and self.files.has_pipe:
            self._kept = list(self.files)

    def replay(self, policy: Policy | None, on_summary: OnSummary, on_steps: OnSteps | None = None) -> None:
        policy = policy or Policy()
        if self.selection.by_time:
            self.allow_second_pass()
        if self.jobs > 1 and on_steps is None and not self.enrichers:
            summaries = audit_in_shards(self.files, self.selection, policy, self.jobs, self._refuse)
        else:
            summaries = audit_turns(
                select_turns(self.files if self._kept is None else self._kept, self.selection),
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
