"""What the anchor's and the lab's commands share: tables, progress and the options for both."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Literal

from rich import box
from rich.cells import cell_len
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table

from driftline.cli.options import option
from driftline.cli.terminal import console, printable, warn

TableFormat = Annotated[Literal["text", "json"], option("--format", "json is one row a line.")]
PlotFile = Annotated[
    Path | None, option("--plot", 'Also draw a .png, .svg or .pdf. Needs the "plots" extra.', metavar="FILE")
]


def number(value: float | None, spec: str = ".3f") -> str:
    return "-" if value is None else format(value, spec)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    """The first `text_columns` hold names, which fold in a narrow terminal. Nothing is ever cut."""
    terminal, cells = console(), [list(map(printable, row)) for row in rows]
    widths = [max(map(cell_len, column)) + 2 for column in zip(headings, *cells, strict=True)]
    tight = text_columns < len(headings) and sum(widths) - 2 > terminal.width
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 0 if tight else 1))
    for index, heading in enumerate(headings):
        justify: Literal["left", "right"] = "left" if index < text_columns else "right"
        table.add_column(heading.replace(" ", "\n") if tight else heading, justify=justify, overflow="fold")
    for row in cells:
        table.add_row(*row)
    terminal.print(table)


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
    columns = (TextColumn(what), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(what, total=total)
        yield lambda: bar.advance(task)
