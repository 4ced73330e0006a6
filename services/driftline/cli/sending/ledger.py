"""What a follower has sent, so that neither a restart nor a rewritten file sends a turn twice.

It holds only hashes: no text, name or path.
"""

import hashlib
import os
import sqlite3
from pathlib import Path

from driftline.errors import DriftlineError

_VERSION = 1


def default_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "driftline"


def mark(*facts: object) -> int:
    return int.from_bytes(hashlib.blake2b(ascii(facts).encode(), digest_size=8).digest(), signed=True)


class Ledger:
    """A set of marks. Those that are added are kept only once `commit` is called."""

    def __init__(self, folder: Path, destination: str) -> None:
        self._path = folder / f"follow-{mark(destination) % 16**12:012x}.sqlite"
        self._added: set[int] = set()
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            self._db = sqlite3.connect(self._path, timeout=60)
            if self._db.execute("PRAGMA user_version").fetchone()[0] > _VERSION:
                raise DriftlineError(f"{self._path} was written by a newer driftline")
            self._db.executescript(
                f"""
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = NORMAL;
                CREATE TABLE IF NOT EXISTS sent (mark INTEGER PRIMARY KEY);
                PRAGMA user_version = {_VERSION};
                """
            )
        except (OSError, sqlite3.Error) as error:
            raise self._failure(error) from None

    def __contains__(self, key: int) -> bool:
        return key in self._added or bool(
            self._db.execute("SELECT 1 FROM sent WHERE mark = ?", [key]).fetchone()
        )

    def add(self, key: int) -> None:
        self._added.add(key)

    @property
    def uncommitted(self) -> int:
        return len(self._added)

    def commit(self) -> None:
        try:
            with self._db:
                self._db.executemany("INSERT OR IGNORE INTO sent VALUES (?)", ([key] for key in self._added))
        except sqlite3.Error as error:
            raise self._failure(error) from None
        self._added.clear()

    def close(self) -> None:
        self._db.close()

    def _failure(self, error: Exception) -> DriftlineError:
        return DriftlineError(
            f"cannot keep what was sent in {self._path}: {error}; choose a folder with --state"
        )
