"""Progress on stderr. Rich is slow to load, so it is imported only when a bar appears."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from driftline.cli.output.terminal import console, printable, warn

if TYPE_CHECKING:
    from rich.progress import Progress, ProgressColumn

_BAR_AFTER_S = 0.3


@contextlib.contextmanager
def progress(what: str, total: int) -> Iterator[Callable[[], None]]:
    """Gives the function to call after each item. Where stderr is a file, it gets a line for each tenth."""
    if not sys.stderr.isatty():
        done = 0

        def count() -> None:
            nonlocal done
            done += 1
            if done * 10 // total > (done - 1) * 10 // total:
                warn(f"{what}: {done:,} of {total:,}")

        yield count
        return
    from rich.progress import MofNCompleteColumn

    with _bar(MofNCompleteColumn(), redirect_stdout=False) as bar:
        task = bar.add_task(what, total=total)
        yield lambda: bar.advance(task)


class ReadingBar:
    """Appears on a terminal once reading has taken a moment."""

    def __init__(self, total: int | None) -> None:
        self._total = total
        self._due = time.monotonic() + _BAR_AFTER_S
        self._done = 0
        self._progress: Progress | None = None

    def end_file(self, size: int) -> None:
        self._done += size

    def move(self, name: str, position: int) -> None:
        if self._progress is None:
            if time.monotonic() < self._due or not sys.stderr.isatty():
                return
            self._progress = self._start()
        name = printable(Path(name).name)
        self._progress.update(self._progress.task_ids[0], completed=self._done + position, description=name)

    def close(self) -> None:
        if self._progress is not None:
            self._progress.stop()

    def _start(self) -> "Progress":
        from rich.progress import DownloadColumn

        # Rich would send redirected results to the terminal, along with the bar.
        bar = _bar(DownloadColumn(), redirect_stdout=sys.stdout.isatty())
        bar.add_task("", total=self._total)
        bar.start()
        return bar


def _bar(amount: "ProgressColumn", *, redirect_stdout: bool) -> "Progress":
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), amount, TimeRemainingColumn()
    return Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=redirect_stdout)
