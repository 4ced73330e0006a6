"""Mounts the explorer's page, its files and its API."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from pathlib import Path, PurePosixPath

import xxhash
from aiohttp import web

from driftline.events.policy import Policy
from driftline.explorer.api import Api
from driftline.explorer.page import MEDIA_TYPES, live_page, static_files
from driftline.log.base import Log

# Asking each time keeps a browser from mixing the modules of two releases.
_HEADERS = {"Cache-Control": "no-cache"}


def mount_explorer(
    app: web.Application,
    log: Log,
    policy: Callable[[], Policy],
    *,
    lab: bool = True,
    policy_file: Path | None = None,
) -> Callable[[], bool]:
    """Returns a check that the read model has caught up. Without `lab` it never writes to the log."""
    api = Api(log, policy, policy_file)

    async def background(_: web.Application) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(follower.run()) for follower in api.followers]
        yield
        for task in tasks:
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await task
        await api.close()

    app.cleanup_ctx.append(background)
    app.add_routes([web.get("/", _page), web.get("/static/{path:.+}", _static_file), *api.routes()])
    if lab:
        app.add_routes(api.lab_routes())
    return lambda: api.caught_up


async def _page(_: web.Request) -> web.Response:
    html, policy = live_page()
    headers = _HEADERS | {"Content-Security-Policy": policy}
    return web.Response(text=html, content_type="text/html", headers=headers)


async def _static_file(request: web.Request) -> web.Response:
    path = request.match_info["path"]
    content = static_files().get(path)
    if content is None:
        raise web.HTTPNotFound
    tag = xxhash.xxh3_64_hexdigest(content)
    if any(known.value == tag for known in request.if_none_match or ()):
        response = web.Response(status=304, headers=_HEADERS)
    else:
        response = web.Response(
            body=content, content_type=MEDIA_TYPES[PurePosixPath(path).suffix], headers=_HEADERS
        )
    response.etag = tag
    return response
