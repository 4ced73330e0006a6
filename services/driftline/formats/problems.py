"""What a reader says about the parts of a file that it cannot use."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Problem:
    file: str
    line: int
    reason: str
    skipped: bool = True
    """False for a remark on something that was read all the same."""
    lost: bool | Literal["rest"] = False
    """A turn may have been in it, or in the rest of the file."""
    head: bytes = field(default=b"", repr=False)
    """How a broken record starts."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.reason}"


OnProblem = Callable[[Problem], None]


class UnreadableError(Exception):
    """One record cannot be used. The rest of its file can."""


class DamageError(Exception):
    """A file cannot be read past this point."""
