"""The options of a server's HTTP side: who may connect, and what the gateway takes."""

from typing import Annotated

from driftline.cli.options.declaring import option_group, panel
from driftline.formats.spans.span import RunFrom
from driftline.gateway.access import Access
from driftline.gateway.routes import DEFAULT_MAX_REQUEST_MB, GatewaySettings

_access_option = panel("Access")
_gateway_option = panel("Gateway")


def _access(
    host: Annotated[str, _access_option("--host", "The address to listen on.")] = "127.0.0.1",
    write_token: Annotated[
        str | None, _access_option("--write-token", "The bearer token for sending. Prefer the variable.")
    ] = None,
    read_token: Annotated[
        str | None, _access_option("--read-token", "The bearer token for reading. Prefer the variable.")
    ] = None,
    operator_token: Annotated[
        str | None,
        _access_option("--operator-token", "The bearer token for feedback and halts. Prefer the variable."),
    ] = None,
    allow_anonymous: Annotated[
        bool, _access_option("--allow-anonymous", "Listen beyond loopback without tokens.")
    ] = False,
    allowed_host: Annotated[
        list[str] | None,
        _access_option("--allowed-host", "A further name that the server is reached by.", metavar="NAME"),
    ] = None,
) -> Access:
    names = tuple(name.strip() for given in allowed_host or () for name in given.split(",") if name.strip())
    return Access(host, write_token, read_token, allow_anonymous, names, operator_token)


def _gateway(
    run_from: Annotated[RunFrom, _gateway_option("--run-from", "What makes spans one run.")] = "trace",
    collector_topic: Annotated[
        str | None,
        _gateway_option("--collector-topic", "Also read spans from this topic on --kafka.", metavar="TOPIC"),
    ] = None,
    max_request_mb: Annotated[
        int, _gateway_option("--max-request-mb", "The largest body, inflated, in MiB.", min=1, max=1024)
    ] = DEFAULT_MAX_REQUEST_MB,
    grpc_port: Annotated[
        int | None,
        _gateway_option("--grpc-port", "Also take OTLP over gRPC, usually on 4317.", min=1, max=65535),
    ] = None,
) -> GatewaySettings:
    return GatewaySettings(max_request_mb * 1024 * 1024, run_from, collector_topic, grpc_port=grpc_port)


access_options = option_group("access", _access)
gateway_options = option_group("intake", _gateway)
