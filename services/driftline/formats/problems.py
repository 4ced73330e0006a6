"""What a reader says about the parts of a file that it cannot use."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    file: str
    line: int
    reason: str
    skipped: bool = True
    """False for a remark on something that was read all the same."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.reason}"


OnProblem = Callable[[Problem], None]


class UnreadableError(Exception):
    """One record cannot be used. The rest of its file can."""


class DamageError(Exception):
    """A file cannot be read past this point."""
