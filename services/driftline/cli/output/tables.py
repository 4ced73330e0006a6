"""Numbers in tables."""

from collections.abc import Iterable, Sequence
from typing import Literal

from rich import box
from rich.cells import cell_len
from rich.table import Table

from driftline.cli.output.terminal import console, printable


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
