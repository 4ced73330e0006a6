"""Where a client sends: to a gateway, or straight to Kafka."""

import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from driftline.errors import DriftlineError
from driftline.log.settings import KafkaSettings
from driftline.sdk.http import Endpoint, HttpTransport
from driftline.sdk.transport import Transport

if TYPE_CHECKING:
    from driftline.events.policy import Policy

DEFAULT_URL = "http://127.0.0.1:4318"


class Connection(NamedTuple):
    """A transport is made on the thread that uses it, and again in a forked child."""

    name: str
    for_turns: Callable[[], Transport]
    for_outcomes: Callable[[], Transport]


def gateway_endpoint(url: str | None, token: str | None) -> Endpoint:
    return Endpoint.parse(
        url or os.environ.get("DRIFTLINE_URL") or DEFAULT_URL,
        token or os.environ.get("DRIFTLINE_WRITE_TOKEN"),
    )


def over_http(url: str | None, token: str | None, policy: "Policy | None") -> Connection:
    if policy is not None:
        raise DriftlineError("a client takes a policy only with kafka: over HTTP, the server's applies")
    endpoint = gateway_endpoint(url, token)
    return Connection(
        endpoint.name, partial(HttpTransport, endpoint), partial(HttpTransport, endpoint, "/v1/outcomes")
    )


def over_kafka(kafka: str | KafkaSettings, policy: "Policy | None") -> Connection:
    from driftline.log.connect import require_kafka

    require_kafka()
    from driftline.sdk.kafka import KafkaOutcomes, KafkaTransport

    settings = KafkaSettings(kafka) if isinstance(kafka, str) else kafka
    settings.ssl_context()  # A bad certificate file is an error now, not a warning later.
    return Connection(
        settings.address,
        partial(KafkaTransport, settings, policy),
        partial(KafkaOutcomes, settings, policy),
    )
