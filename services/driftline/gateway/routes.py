"""POST /v1/turns and /v1/traces."""

from dataclasses import dataclass
from typing import Literal

from aiohttp import web

from driftline.events.parsing import parse_turn
from driftline.events.policy import Policy
from driftline.exporter.collector import Exporter
from driftline.log.base import Entry, Log
from driftline.log.settings import KafkaSettings


@dataclass(frozen=True)
class GatewaySettings:
    max_request_bytes: int = 32 * 1024 * 1024
    run_from: Literal["trace", "conversation"] = "trace"
    collector_topic: str | None = None
    """A topic on `kafka` that an OpenTelemetry Collector writes spans to."""
    kafka: KafkaSettings | None = None


def mount_gateway(
    app: web.Application, log: Log, policy: Policy, exporter: Exporter, settings: GatewaySettings
) -> None:
    """Background work belongs in `app.cleanup_ctx`."""

    async def post_turns(request: web.Request) -> web.Response:
        arrivals = [parse_turn(line) for line in (await request.read()).splitlines()]
        await log.append("turns", [Entry(each.turn.run_id.encode(), each.body) for each in arrivals])
        return web.json_response({"accepted": len(arrivals), "rejected": []})

    app.router.add_post("/v1/turns", post_turns)
