"""Which runs a command replays: its files or its log, and a stretch of time."""

from pathlib import Path
from typing import Annotated

import typer

from driftline.audit.selection import Selection, parse_time
from driftline.cli.files import InputFiles
from driftline.cli.options import option
from driftline.cli.shards import choose_jobs
from driftline.cli.sources import FileSource, LogSource, Source
from driftline.errors import DriftlineError
from driftline.formats.reader import ReadOptions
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
) -> Source:
    start, end = (parse_time(at) if at else None for at in (since, until))
    selection = Selection(system=reading.system, since=start, until=end)
    # Files win, so that DRIFTLINE_KAFKA in the environment does not get in their way.
    if files:
        inputs = InputFiles(files, reading)
        kept = list(inputs) if "-" in files and selection.by_time else None
        return FileSource(inputs, selection, kept=kept, jobs=choose_jobs(files, None))
    if (where := kafka or data) is None or (kafka and data):
        raise DriftlineError("give files, --kafka HOST:PORT or --data DIR")
    return LogSource(where, selection)
