"""Reads recorded runs from files, whose format is detected from their content."""

import gzip
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from driftline.audit.readers.lab import is_lab_row, lab_turn
from driftline.errors import DriftlineError
from driftline.events.parsing import Arrival, InvalidTurnError, load_json, validate_turn


@dataclass(frozen=True)
class Problem:
    file: str
    line: int
    reason: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.reason}"


def read_turns(path: str, on_problem: Callable[[Problem], None]) -> Iterator[Arrival]:
    try:
        data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise DriftlineError(f"{path}: {error.strerror}") from None
    if data.startswith(b"\x1f\x8b"):
        data = gzip.decompress(data)
    for number, line in enumerate([data] if data.lstrip().startswith(b"[") else data.splitlines(), 1):
        if not line.strip():
            continue
        try:
            value = load_json(line)
            for row in value if isinstance(value, list) else [value]:
                yield validate_turn(lab_turn(row) if isinstance(row, dict) and is_lab_row(row) else row)
        except InvalidTurnError as error:
            on_problem(Problem(path, number, str(error)))
