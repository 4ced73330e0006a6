"""What a log format is: it knows its records by their content, and gives the turns in them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from driftline.formats.scanner import Scanner

Json = dict[str, Any]


class Held(NamedTuple):
    """A turn that comes from an earlier line than the one being read."""

    turn: Json
    line: int


@dataclass
class OpenFile:
    name: str
    scanner: Scanner
    within: str = ""
    """Where the record lies inside a larger one, such as "item 2: "."""

    def report(self, reason: str) -> None:
        self.scanner.report(self.within + reason)


class LogFormat(ABC):
    """An instance reads one file."""

    name: ClassVar[str]

    def __init__(self, file: OpenFile) -> None:
        self.file = file

    @staticmethod
    @abstractmethod
    def matches(record: Json) -> bool: ...

    @abstractmethod
    def turns(self, record: Json) -> Iterable[Json | Held]:
        """Raises UnreadableError, which costs only this record."""

    def finish(self) -> Iterable[Json | Held]:
        """The turns that still wait when the file ends."""
        return ()
