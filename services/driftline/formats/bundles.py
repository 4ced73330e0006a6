"""Logs that are saved in many pieces, as one stream of JSON documents."""

import re
import sys
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

from driftline.formats.problems import DamageError

# Inspect compresses with Zstandard.
if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

_EVENT_FILE = re.compile(r"(?:event-)?([0-9]+)(?:-[\w-]+)?\.json")
_INSPECT_HEADERS = ("header.json", "_journal/start.json")


def event_number(path: Path) -> int | None:
    """None unless the file is one of OpenHands' events."""
    found = _EVENT_FILE.fullmatch(path.name) if path.parent.name == "events" else None
    return int(found[1]) if found else None


def event_files(folder: Path) -> Iterator[bytes]:
    numbered = [(number, path) for path in folder.iterdir() if (number := event_number(path)) is not None]
    for _, path in sorted(numbered):
        yield path.read_bytes() + b"\n"


def inspect_archive(file: IO[bytes], chunk_bytes: int) -> Iterator[bytes] | None:
    """An `.eval`'s header and then its samples. None for any other archive."""
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return None
    # A sample that was retried is there twice, and the name leads to the later one.
    names = dict.fromkeys(archive.namelist())
    if (header := next((name for name in _INSPECT_HEADERS if name in names), None)) is None:
        return None
    return _members(archive, [header, *(name for name in names if name.startswith("samples/"))], chunk_bytes)


def _members(archive: zipfile.ZipFile, names: list[str], chunk_bytes: int) -> Iterator[bytes]:
    for name in names:
        try:
            with archive.open(name) as member:
                yield from iter(partial(member.read, chunk_bytes), b"")
        except (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, RuntimeError, ValueError) as error:
            raise DamageError(f"the archive is damaged at {name} ({error})") from None
        yield b"\n"
