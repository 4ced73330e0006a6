"""The routes that every role serves: /metrics, /healthz, /readyz and /runbook."""

from collections.abc import Callable, Mapping

from aiohttp import web
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from driftline.exporter.collector import Exporter
from driftline.exporter.runbook import runbook_html
from driftline.log.base import Log, LogUnavailableError


def mount_probes(
    app: web.Application,
    log: Log,
    exporter: Exporter,
    checks: Mapping[str, Callable[[], bool]],
    problem: Callable[[], str | None],
) -> None:
    """A check's key is what /readyz says while it is false. `problem` is what someone must put right."""

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=exporter.render(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def healthy(_: web.Request) -> web.Response:
        return _answer([found] if (found := problem()) else [])

    async def ready(_: web.Request) -> web.Response:
        waiting = [reason for reason, check in checks.items() if not check()]
        if found := problem():
            waiting.append(found)
        try:
            await log.ping()
        except LogUnavailableError:
            waiting.append("the log is unavailable")
        return _answer(waiting)

    async def runbook(_: web.Request) -> web.Response:
        return web.Response(text=runbook_html(), content_type="text/html")

    app.router.add_get("/runbook", runbook)
    app.router.add_get("/metrics", metrics)
    app.router.add_get("/healthz", healthy)
    app.router.add_get("/readyz", ready)


def _answer(faults: list[str]) -> web.Response:
    return web.Response(status=503 if faults else 200, text="\n".join(faults or ["ok"]) + "\n")
