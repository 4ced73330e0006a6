"""Which runs a command replays: its files or its log, and a stretch of time."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from driftline.audit.selection import Selection
from driftline.cli.inputs.file_source import FileSource
from driftline.cli.inputs.files import InputFiles
from driftline.cli.inputs.shards import choose_jobs
from driftline.errors import DriftlineError
from driftline.events.policy import Policy, load_policy
from driftline.events.policy.risk_file import read_risk, with_risk
from driftline.formats.options import ReadOptions
from driftline.log.settings import KafkaSettings

if TYPE_CHECKING:
    # Imported when it is chosen, since it loads the processor and both logs.
    from driftline.cli.inputs.log_source import LogSource


def choose_source(
    files: list[str] | None,
    reading: ReadOptions,
    kafka: KafkaSettings | None,
    data: Path | None,
    since: str | None,
    until: str | None,
    runs: Iterable[str] = (),
    jobs: int | None = None,
) -> "FileSource | LogSource":
    selection = Selection.of(runs, reading.system, since, until)
    # Files win, so that DRIFTLINE_KAFKA in the environment does not get in their way.
    if files:
        inputs = InputFiles(files, reading)
        return FileSource(inputs, selection, jobs=choose_jobs(inputs, jobs))
    if (where := kafka or data) is None or (kafka and data):
        raise DriftlineError("give files, --kafka HOST:PORT or --data DIR")
    from driftline.cli.inputs.log_source import LogSource

    return LogSource(where, selection, reading.tags)


def replay_policy(source: "FileSource | LogSource", policy: Path | None, risk: Path | None) -> Policy | None:
    """None stands for a log's recorded policies, or for files the default. A risk joins a log's latest."""
    chosen = load_policy(policy) if policy else None
    if risk is None:
        return chosen
    if chosen is None and not isinstance(source, FileSource):
        chosen = source.policy_in_force()
    return with_risk(chosen or Policy(), read_risk(risk))
