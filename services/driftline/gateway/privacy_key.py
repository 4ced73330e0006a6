"""The secret under which hashes are logged where no text is. It never enters the log."""

import hashlib
import logging
import os
import secrets
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

KEY_VARIABLE = "DRIFTLINE_PRIVACY_KEY"

logger = logging.getLogger("driftline")

_given_token: str | None = None


def use_write_token(token: str | None) -> None:
    """For a server that was given it as an option."""
    global _given_token
    _given_token = token


def shared_secret() -> str | None:
    """What writers on different machines have in common."""
    given = os.environ.get(KEY_VARIABLE) or _given_token or os.environ.get("DRIFTLINE_WRITE_TOKEN")
    return (given or "").strip() or None


@cache
def privacy_key() -> bytes:
    secret = shared_secret() or _own_secret()
    # Slow on purpose, since the secret may be a weak one that the log would let a reader test.
    return hashlib.scrypt(os.fsencode(secret), salt=b"driftline privacy 1", n=2**14, r=8, p=1, dklen=32)


def _own_secret() -> str:
    """Outside the data folder, so that a copy of the log does not carry it."""
    fresh = secrets.token_hex(32)
    try:
        path = (
            Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "driftline/privacy-1.key"
        )
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            # Linked when whole, so that writers which start together all read the same one.
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
                draft.write(fresh)
                draft.flush()
                os.link(draft.name, path)
        if stored := path.read_text().strip():
            return stored
        raise OSError(f"{path} is empty")
    except (OSError, RuntimeError, UnicodeError) as error:
        logger.warning("the privacy key lasts only until this process ends (%s): set %s", error, KEY_VARIABLE)
        return fresh
