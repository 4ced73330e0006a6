"""The embedded log's folder: private, ignored by git, and held by one writer."""

import contextlib
import os
import sqlite3
import stat
from pathlib import Path

from driftline.log.base import LogUnavailableError

LOG_FILE = "log.sqlite"

_LOCK_FILE = "writer.lock"
_FILES = (LOG_FILE, f"{LOG_FILE}-wal", f"{LOG_FILE}-shm", _LOCK_FILE, "notify.secret")


class FolderInUseError(LogUnavailableError):
    pass


def claim_folder(directory: Path) -> sqlite3.Connection:
    """Creates what is missing. The folder is the caller's until the connection closes."""
    directory.mkdir(parents=True, exist_ok=True, mode=0o700)
    # A held transaction is a lock that works on every platform and dies with its process.
    lock = sqlite3.connect(directory / _LOCK_FILE, timeout=0, check_same_thread=False)
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
        _make_private(directory)
    except BaseException as error:
        lock.close()
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise FolderInUseError(f"another driftline is using {directory}") from None
        raise
    return lock


def _make_private(directory: Path) -> None:
    if not (directory / LOG_FILE).exists():
        # SQLite gives its other files the mode of this one.
        (directory / LOG_FILE).touch(0o600)
    # A folder that also holds the user's own files, as with `--data .`, is not ours to hide whole.
    ours = {path.name for path in directory.iterdir()} <= {*_FILES, ".gitignore", "policy.yaml", "lost+found"}
    for path in [*(directory / name for name in _FILES), *([directory] if ours else [])]:
        # A mounted volume may belong to another user.
        with contextlib.suppress(FileNotFoundError, PermissionError):
            path.chmod(stat.S_IMODE(path.stat().st_mode) & ~0o077)
    with (directory / ".gitignore").open("a+b") as ignore:
        ignore.seek(0)
        text, wanted = ignore.read(), [b"*"] if ours else [f"/{name}".encode() for name in _FILES]
        if b"*" not in text.splitlines() and (missing := [w for w in wanted if w not in text.splitlines()]):
            ignore.write(b"\n" * (text[-1:] not in (b"", b"\n")) + b"\n".join(missing) + b"\n")


def connect_existing(directory: Path, *, writable: bool = False) -> sqlite3.Connection:
    path = directory / LOG_FILE
    if not path.is_file():
        raise LogUnavailableError(f"there is no driftline log in {directory}")

    def connect(query: str) -> sqlite3.Connection:
        address = f"{path.resolve().as_uri()}?{query}"
        return sqlite3.connect(address, uri=True, check_same_thread=False, isolation_level=None)

    if writable:
        return connect("mode=rw")
    # Even a reader must create the write-ahead log if there is none. Then there is no writer either.
    if not os.access(directory, os.W_OK, effective_ids=os.access in os.supports_effective_ids):
        return connect("mode=ro" if Path(f"{path}-wal").exists() else "immutable=1")
    return connect("mode=ro")
