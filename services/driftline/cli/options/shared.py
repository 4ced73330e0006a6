"""Single options that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from driftline.cli.options.declaring import option

DEFAULT_DATA = Path(".driftline")

PolicyFile = Annotated[Path | None, option("--policy", "A policy file (YAML).", metavar="FILE")]
Port = Annotated[int, option("--port", "The HTTP port; 0 takes a free one.", min=0, max=65535)]
DataDirectory = Annotated[Path | None, option("--data", "The embedded log's directory.", metavar="DIR")]
RetentionTime = Annotated[
    str | None, option("--retention", "How long turns and results are kept, such as 30d.", metavar="TIME")
]
MaxSize = Annotated[
    str | None,
    option("--max-size", "A cap on the embedded log, such as 10GB: the oldest go.", metavar="SIZE"),
]
Embeddings = Annotated[
    str,
    option("--embeddings", "The semantic drift model: auto (on if installed), off, a folder or a hub name."),
]
Files = Annotated[list[str] | None, typer.Argument(metavar="[FILE]...", help="Recorded runs; - is stdin.")]
Since = Annotated[str | None, option("--since", "Only runs active since then: a time, or 90m, 7d.")]
Until = Annotated[str | None, option("--until", "Only runs that had begun by then.")]
OutcomesFile = Annotated[
    str | None, option("--outcomes", "`run_id` and `success`, as CSV or JSON Lines.", metavar="FILE")
]
RiskModelFile = Annotated[Path | None, option("--risk", "A model that `learn` wrote.", metavar="MODEL")]
TableFormat = Annotated[Literal["text", "json"], option("--format", "json is one row a line.")]
PlotFile = Annotated[
    Path | None, option("--plot", 'Also draw a .png, .svg or .pdf. Needs the "plots" extra.', metavar="FILE")
]
