"""From a path to chunks of UTF-8, however the file was compressed or encoded."""

import codecs
import gzip
import io
import itertools
import json
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import cast

from driftline.errors import DriftlineError
from driftline.formats.bundles import event_files, inspect_archive
from driftline.formats.problems import DamageError

STDIN = "-"
CHUNK_BYTES = 256 * 1024

_NOT_JSON = {
    rb"PK\x03\x04": "a zip archive or a spreadsheet, and no whole Inspect log; unpack it, or export it",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd; pipe it in with zstdcat",
    rb"BZh[1-9]": "compressed with bzip2; pipe it in with bzcat",
    rb"\xfd7zXZ": "compressed with xz; pipe it in with xzcat",
    rb"\x1f\x8b\x08": "gzipped twice; pipe it in with zcat",
    rb"(?s).{257}ustar(\x00|  \x00)": "a tar archive; unpack it",
    rb"SQLite format 3": "a database; for an embedded log, give its folder to --data",
    rb"PAR1": "a Parquet file; export it as JSON",
}


class Source:
    """An iterable of chunks. It raises DamageError if they end early."""

    def __init__(self, path: str, before_read: Callable[[int | None], None] | None = None) -> None:
        """`before_read` is told the bytes read so far, or None for a pipe, where the read may block."""
        self.name = display_name(path)
        self._path = path
        self._before_read = before_read

    def __iter__(self) -> Iterator[bytes]:
        chunks = self._inflated()
        head = b""
        while len(head) < 8 and (chunk := next(chunks, b"")):
            head += chunk
        for signature, what in _NOT_JSON.items():
            if re.match(signature, head):
                raise DriftlineError(f"{self.name}: this is {what}")
        text = to_utf8(itertools.chain([head], chunks), head)
        if b"\r" in head.rstrip(b"\r\0") and b"\n" not in head:
            text = (chunk.replace(b"\r", b"\n") for chunk in text)
        yield from text

    def _inflated(self) -> Iterator[bytes]:
        try:
            yield from event_files(Path(self._path)) if Path(self._path).is_dir() else self._file()
        except OSError as error:
            raise DriftlineError(f"{self.name}: {error.strerror}") from None

    def _file(self) -> Iterator[bytes]:
        with self._open() as file:
            if file.seekable() and file.peek(4).startswith(b"PK\x03\x04"):
                if (members := inspect_archive(file, CHUNK_BYTES)) is not None:
                    yield from members
                    return
                file.seek(0)
            # A pipe may have only one byte so far.
            zipped = file.peek(2)[:2] in (b"\x1f\x8b", b"\x1f")
            stream = gzip.GzipFile(fileobj=file) if zipped else file
            while True:
                if self._before_read:
                    self._before_read(file.tell() if file.seekable() else None)
                try:
                    chunk = stream.read1(CHUNK_BYTES)
                except EOFError:
                    raise DamageError("the gzip data is cut off here") from None
                except (gzip.BadGzipFile, zlib.error) as error:
                    raise DamageError(f"the gzip data is damaged here ({error})") from None
                if not chunk:
                    return
                yield chunk

    def _open(self) -> AbstractContextManager[io.BufferedReader]:
        if self._path == STDIN:
            return nullcontext(cast(io.BufferedReader, sys.stdin.buffer))
        return Path(self._path).open("rb")


def display_name(path: str) -> str:
    return "stdin" if path == STDIN else path


def to_utf8(chunks: Iterable[bytes], head: bytes) -> Iterator[bytes]:
    """From UTF-16 or UTF-32, and without a BOM. Stray bytes pass on to their record. Raises DamageError."""
    encoding = json.detect_encoding(head)
    if encoding == "utf-8":
        yield from filter(None, chunks)
        return
    try:
        for text in codecs.iterdecode(chunks, encoding, "surrogateescape"):
            yield text.encode(errors="surrogateescape")
    except UnicodeError:
        raise DamageError(f"the text is not valid {encoding.upper()}; save it as UTF-8") from None
