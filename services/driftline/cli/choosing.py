"""Which runs a command replays: its files or its log, and a stretch of time."""

import asyncio
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from driftline.audit.in_force import last_policy_change
from driftline.audit.selection import Selection
from driftline.cli.files import InputFiles
from driftline.cli.options import option
from driftline.cli.shards import choose_jobs
from driftline.cli.sources import FileSource, LogSource, Source
from driftline.errors import DriftlineError
from driftline.events.policy import Policy, load_policy
from driftline.events.policy.risk_file import read_risk, with_risk
from driftline.formats.options import ReadOptions
from driftline.log.connect import open_log
from driftline.log.settings import KafkaSettings

Files = Annotated[list[str] | None, typer.Argument(metavar="[FILE]...", help="Recorded runs; - is stdin.")]
Since = Annotated[str | None, option("--since", "Only runs active since then: a time, or 90m, 7d.")]
Until = Annotated[str | None, option("--until", "Only runs that had begun by then.")]


def choose_source(
    files: list[str] | None,
    reading: ReadOptions,
    kafka: KafkaSettings | None,
    data: Path | None,
    since: str | None,
    until: str | None,
    runs: Iterable[str] = (),
) -> FileSource | LogSource:
    selection = Selection.of(runs, reading.system, since, until)
    # Files win, so that DRIFTLINE_KAFKA in the environment does not get in their way.
    if files:
        inputs = InputFiles(files, reading)
        kept = list(inputs) if "-" in files and selection.by_time else None
        return FileSource(inputs, selection, kept=kept, jobs=choose_jobs(files, None))
    if (where := kafka or data) is None or (kafka and data):
        raise DriftlineError("give files, --kafka HOST:PORT or --data DIR")
    return LogSource(where, selection, reading.tags)


def replay_policy(source: Source, policy: Path | None, risk: Path | None) -> Policy | None:
    """None stands for a log's recorded policies, or for files the default. A risk joins a log's latest."""
    chosen = load_policy(policy) if policy else None
    if risk is None:
        return chosen
    if chosen is None and isinstance(source, LogSource):
        chosen = asyncio.run(_recorded_policy(source.where))
    return with_risk(chosen or Policy(), read_risk(risk))


async def _recorded_policy(where: KafkaSettings | Path) -> Policy | None:
    async with open_log(where, read_only=True) as log:
        change = await last_policy_change(log, 0)
    return None if change is None else Policy(change.policy)
