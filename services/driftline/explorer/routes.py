"""The explorer's page and API."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from urllib.parse import unquote

import msgspec
from aiohttp import web

from driftline.events.outputs import Summary
from driftline.events.policy import Policy
from driftline.explorer.follower import Follower
from driftline.explorer.index import RunIndex, RunPage, RunQuery
from driftline.explorer.responses import RefusedError, json_route, parameters
from driftline.log.base import Log


def mount_explorer(app: web.Application, log: Log, policy: Policy) -> Callable[[], bool]:
    """Returns a check that the read model has caught up."""
    index = RunIndex()
    follower = Follower(log, index)

    async def background(_: web.Application) -> AsyncIterator[None]:
        following = asyncio.create_task(follower.run())
        yield
        following.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await following
        await index.close()

    async def list_runs(request: web.Request) -> RunPage:
        page = await index.page(parameters(request.query, RunQuery))
        for run in page.runs:
            run.log = msgspec.UNSET
        return page

    async def get_run(request: web.Request) -> Summary:
        run_id = unquote(request.rel_url.raw_path.removeprefix("/v1/runs/"))
        run = await index.get(run_id)
        if run is None:
            if not follower.caught_up:
                raise RefusedError(503, "the explorer is still reading the log")
            raise RefusedError(404, f"there is no run {run_id[:512]!r}")
        run.log = msgspec.UNSET
        return run

    app.cleanup_ctx.append(background)
    app.router.add_get("/v1/runs", json_route(list_runs))
    app.router.add_get(r"/v1/runs/{run_id:[\s\S]+}", json_route(get_run))
    return lambda: follower.caught_up
