"""What the plots share. matplotlib is optional, so it is imported only when a plot is asked for."""

import contextlib
import importlib.util
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from driftline.errors import DriftlineError, MissingExtraError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
MARKERS = "osD^v<>P"

_SUFFIXES = (".png", ".svg", ".pdf")
_MAX_LABEL_CHARS = 48


def check_plot_path(path: Path) -> None:
    """Call it before the work whose result the plot shows."""
    if importlib.util.find_spec("matplotlib") is None:
        raise MissingExtraError("a plot", "plots")
    if path.suffix.lower() not in _SUFFIXES:
        raise DriftlineError(f"{path}: a plot's name ends in {', '.join(_SUFFIXES)}")
    if not path.parent.is_dir():
        raise DriftlineError(f"{path}: there is no such directory")


@contextlib.contextmanager
def figure_at(path: Path, width: float, height: float) -> Iterator["Figure"]:
    check_plot_path(path)
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with (
        warnings.catch_warnings(),
        rc_context(
            {
                "text.parse_math": False,
                "axes.spines.top": False,
                "axes.spines.right": False,
                "axes.axisbelow": True,
                "grid.color": "#e5e5e5",
                "legend.frameon": False,
            }
        ),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((width, height), layout="constrained")
        yield figure
        try:
            figure.savefig(path, dpi=130)
        except OSError as error:
            raise DriftlineError(f"{path}: {error.strerror}") from None


def label(text: str) -> str:
    shown = "".join(character if character.isprintable() else "?" for character in text)
    half = _MAX_LABEL_CHARS // 2
    return shown if len(shown) <= _MAX_LABEL_CHARS else f"{shown[:half]}…{shown[-half:]}"
