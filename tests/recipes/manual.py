"""The recipes of docs/connecting.md, read from the page so that it cannot go wrong unnoticed."""

import re
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs" / "connecting.md").read_text()


def recipe(title):
    """The Python and the variables for the row of that title."""
    (row,) = [line for line in PAGE.splitlines() if line.startswith(f"| {title} |")]
    lines, variables = (re.findall("`([^`]+)`", cell) for cell in row.split("|")[3:5])
    traces, logs = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    program = [traces, *([logs] if "log records" in title else []), *lines]
    return "\n".join(program), dict(each.split("=", 1) for each in variables)
