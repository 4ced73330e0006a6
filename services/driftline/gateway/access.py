"""Who may read and write over HTTP."""

from dataclasses import dataclass, field

from aiohttp import web


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"
    write_token: str | None = field(default=None, repr=False)
    read_token: str | None = field(default=None, repr=False)
    allow_anonymous: bool = False


def protect(app: web.Application, access: Access) -> None:
    """Guards every route of the app. Raises DriftlineError if `access` would expose it by accident."""
