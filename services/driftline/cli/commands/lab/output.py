"""Where the lab's turns are written."""

import contextlib
import gzip
import io
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from driftline.errors import DriftlineError

Write = Callable[[dict[str, Any]], None]


def _to_stdout(turn: dict[str, Any]) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(turn) + b"\n")
    sys.stdout.buffer.flush()


@contextlib.contextmanager
def turn_file(path: Path | None) -> Iterator[Write]:
    """JSON Lines, gzipped if the name ends in .gz. With no path the turns go nowhere.

    A run that fails before its first turn leaves an earlier file of that name as it was.
    """
    if path is None:
        yield lambda _: None
        return
    if str(path) == "-":
        yield _to_stdout
        return
    if path.is_dir() or not path.parent.is_dir():
        raise DriftlineError(f"{path}: {'is a directory' if path.is_dir() else 'there is no such directory'}")
    file: io.BufferedIOBase | None = None

    def write(turn: dict[str, Any]) -> None:
        nonlocal file
        with _naming(path):
            file = file or (gzip.open(path, "wb") if path.suffix == ".gz" else path.open("wb"))  # noqa: SIM115
            file.write(msgspec.json.encode(turn) + b"\n")
            if "model" in turn:
                file.flush()  # A model's turns are slow and cost money.

    try:
        yield write
    finally:
        if file is not None:
            with _naming(path):
                file.close()


def beside_a_table(path: Path | None) -> contextlib.AbstractContextManager[Write]:
    """A `turn_file` for a command whose result takes stdout."""
    if str(path) == "-":
        raise DriftlineError("--out needs a file here, because the table goes to stdout")
    return turn_file(path)


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DriftlineError(f"{path}: {error.strerror}") from None
