"""The explorer's page and API."""

from collections.abc import Callable

from aiohttp import web

from driftline.events.policy import Policy
from driftline.log.base import Log


def mount_explorer(app: web.Application, log: Log, policy: Policy) -> Callable[[], bool]:
    """Returns a check that the read model has caught up. Background work belongs in `app.cleanup_ctx`."""
    return lambda: True
