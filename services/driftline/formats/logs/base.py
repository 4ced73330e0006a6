"""What a log format is: it knows its records by their content, and gives the turns in them."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any, ClassVar, NamedTuple

from driftline.formats.cursor import MAX_RECORD_BYTES
from driftline.formats.messages import read_content
from driftline.formats.scanner import Scanner
from driftline.formats.values import as_object

Json = dict[str, Any]

_EXTENSIONS = re.compile(r"(\.(json|jsonl|ndjson|txt|log|gz|traj|eval))+$", re.IGNORECASE)


class Held(NamedTuple):
    """A turn that comes from an earlier line than the one being read."""

    turn: Json
    line: int


@dataclass
class OpenFile:
    path: Path
    scanner: Scanner
    growing: bool = False
    """It is being followed, so where it stops is not where its runs end."""
    wants: Callable[[str], bool] | None = None
    """Says whose turns are needed, where other processes read the other runs."""
    within: str = ""
    """Where the record lies inside a larger one, such as "item 2: "."""
    run_id: str | None = None
    """That of the latest record, which is blamed for what cannot be read."""
    unknown: Counter[str] = field(default_factory=Counter)
    """The lines of each type that its format does not know."""

    @property
    def stem(self) -> str:
        return _stem(self.path)

    def report(self, reason: str, *, lost: bool = False) -> None:
        self.scanner.report(self.within + reason, lost=lost)

    def new_run_id(self, *start: Any, label: str | None = None, path: Path | None = None) -> str:
        """For a log that has none. Attempts at one task differ in their start or their folders."""
        path = path or self.path
        digest = hashlib.sha256(ascii([path.parts[-3:], *start]).encode()).hexdigest()
        return f"{label or _stem(path)}:{digest[:10]}"


class LogFormat(ABC):
    """An instance reads one file."""

    name: ClassVar[str]
    typed_lines: ClassVar[bool] = False
    """Once one line matches, it is given the file's other lines too, whatever their type."""

    def __init__(self, file: OpenFile) -> None:
        self.file = file

    @staticmethod
    @abstractmethod
    def matches(record: Json) -> bool: ...

    @abstractmethod
    def turns(self, record: Json) -> Iterable[Json | Held]:
        """Raises UnreadableError, which costs only this record."""

    def pause(self) -> Iterable[Json | Held]:
        """What can be said when a growing file has no more for now."""
        return ()

    def finish(self) -> Iterable[Json | Held]:
        """The turns that still wait when the file ends."""
        return ()


def text_of(content: Any) -> str | None:
    """Of a message's content, be it a text or a list of parts."""
    return read_content({"content": content}, "\n").text


def project_of(folder: str) -> str:
    """A working directory's own name, on whichever system the log was written."""
    return PurePath(folder.replace("\\", "/")).name


def load_beside(path: Path) -> Json:
    """An object that a tool saves next to its log. Empty if there is none."""
    try:
        fits = path.is_file() and path.stat().st_size <= MAX_RECORD_BYTES
        return as_object(path.read_text("utf-8-sig", "replace")) if fits else {}
    except OSError:
        return {}


def _stem(path: Path) -> str:
    """A folder of events is named by the folder above it."""
    return path.parent.name if path.name == "events" else _EXTENSIONS.sub("", path.name)
