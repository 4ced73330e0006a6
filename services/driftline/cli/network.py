"""The options of a server's HTTP side: who may connect, and what the gateway takes."""

from typing import Annotated, Literal

from driftline.cli.options import option, option_group
from driftline.gateway.access import Access
from driftline.gateway.routes import GatewaySettings


def _access(
    host: Annotated[str, option("--host", "The address to listen on.")] = "127.0.0.1",
    write_token: Annotated[str | None, option("--write-token", "The bearer token for sending.")] = None,
    read_token: Annotated[str | None, option("--read-token", "The bearer token for reading.")] = None,
    allow_anonymous: Annotated[
        bool, option("--allow-anonymous", "Listen beyond loopback without tokens.")
    ] = False,
) -> Access:
    return Access(host, write_token, read_token, allow_anonymous)


def _gateway(
    run_from: Annotated[
        Literal["trace", "conversation"], option("--run-from", "What makes spans one run.")
    ] = "trace",
    collector_topic: Annotated[
        str | None, option("--collector-topic", "A Collector's topic of spans.")
    ] = None,
) -> GatewaySettings:
    return GatewaySettings(run_from=run_from, collector_topic=collector_topic)


access_options = option_group("access", _access)
gateway_options = option_group("intake", _gateway)
