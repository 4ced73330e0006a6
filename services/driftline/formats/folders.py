"""Finds the files in a tool's folder that may be logs, and says which of them belong together."""

import heapq
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from driftline.events.times import epoch_seconds
from driftline.formats.bundles import event_number
from driftline.formats.found import Found

MAX_MERGED = 100

JSON_SUFFIX = re.compile(r"\.(json|jsonl|ndjson|traj|eval)(\.gz)?$", re.IGNORECASE)

# Installed code, and where tools keep copies of their logs or of the user's files.
_NOT_LOGS = (
    "node_modules",
    "site-packages",
    "file-history",
    "tool-results",
    "llm_completions",
    "event_cache",
)
_START = re.compile(rb'\x1f\x8b|(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0\x1e]*(?:\[[\s\0\[]*)?\{[\s\0]*"')


def walk(folder: Path, on_error: Callable[[OSError], None]) -> list[Path]:
    """The files that are not left out. A folder of events stands for its files."""
    found = set()
    for parent, folders, names in os.walk(folder, onerror=on_error):
        folders[:] = [name for name in folders if not _is_left_out(name)]
        paths = (Path(parent, name) for name in names)
        found |= {log for path in paths if (log := log_at(path, folder)) and path.is_file()}
    return list(found)


def log_at(path: Path, folder: Path) -> Path | None:
    """What to read for a file beneath `folder`, unless it is to be left out."""
    if any(map(_is_left_out, path.parts[len(folder.parts) :])):
        return None
    # Harbor keeps the agent's own logs beside the trajectory that it made from them.
    if "agent" in path.parts[len(folder.parts) - 1 : -1] and not path.name.startswith("trajectory"):
        trial = next(each for each in path.parents if each.name == "agent")
        if (trial / "trajectory.json").exists() and not (path.suffix == ".json" and b'"ATIF-' in _head(path)):
            return None
    return path if event_number(path) is None else path.parent


def may_be_log(path: Path) -> bool:
    """By its suffix, or else by how it starts. What cannot be looked at may be one."""
    if JSON_SUFFIX.search(path.name) or path.is_dir() or not os.access(path, os.R_OK):
        return True
    return _START.match(_head(path)) is not None


def _head(path: Path) -> bytes:
    try:
        # Opening a pipe would block.
        with path.open("rb") if path.is_file() else io.BytesIO() as file:
            return file.read(256)
    except OSError:
        return b""


def by_name(path: Path) -> str:
    """Puts part-2 before part-10, and a file before those that extend its name."""
    return (
        re.sub("[0-9]+", lambda digits: digits[0].zfill(20), JSON_SUFFIX.sub("", str(path)))
        + f"\0{path.name}"
    )


def families(paths: Iterable[str]) -> Iterator[list[str]]:
    """A session of Claude Code with its sub-agents' files. Any other file is alone."""
    found: list[list[str]] = []
    sessions: dict[str, list[str]] = {}
    for path in paths:
        session, beneath, _ = path.partition(f"{os.sep}subagents{os.sep}")
        key = session if beneath else path.removesuffix(".jsonl")
        if len(family := sessions.get(key, [])) in (0, MAX_MERGED) or path in family:
            family = sessions[key] = []
            found.append(family)
        family.append(path)
    return iter(found)


def in_time_order(files: list[Iterator[Found]]) -> Iterator[Found]:
    """Each file keeps its own order."""
    if len(files) == 1:
        return files[0]
    return heapq.merge(*files, key=lambda found: epoch_seconds(found.arrival.turn.timestamp) or 0)


def _is_left_out(name: str) -> bool:
    return name.startswith(".") or name in _NOT_LOGS
