"""Where `driftline send` delivers: a gateway, or the turns topic itself."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

import httpx

from driftline.audit.in_force import last_policy_change
from driftline.errors import DriftlineError
from driftline.events.policy import Policy
from driftline.log.connect import open_log
from driftline.log.settings import KafkaSettings
from driftline.network import is_loopback
from driftline.sdk.http import Endpoint, HttpTransport
from driftline.sdk.transport import Transport

_TIMEOUT = httpx.Timeout(60, connect=5)


class Destination(NamedTuple):
    name: str
    transport: Transport
    policy: Policy | None = None
    """To redact by before the transport takes a turn."""


def only_target(usage: str, **targets: object) -> str:
    """The name of the one option that was given. One that was typed wins over a DRIFTLINE_* variable."""
    given = [name for name, value in targets.items() if value]
    typed = [name for name in given if os.environ.get(f"DRIFTLINE_{name.upper()}") != str(targets[name])]
    if len(typed or given) != 1:
        raise DriftlineError(usage)
    return (typed or given)[0]


def endpoint_of(address: str, token: str | None, flag: str) -> Endpoint:
    address = address if "://" in address else f"http://{address}"
    try:
        Endpoint.parse(address, None)
    except DriftlineError:
        raise DriftlineError(f"{flag} takes an address such as http://127.0.0.1:4318") from None
    return Endpoint.parse(address, token)


def http_client(endpoint: Endpoint) -> httpx.Client:
    headers = {"Authorization": f"Bearer {endpoint.token}"} if endpoint.token else {}
    # A proxy that is set for model calls cannot reach this machine's loopback.
    return httpx.Client(headers=headers, timeout=_TIMEOUT, trust_env=not is_loopback(endpoint.url.host))


@contextmanager
def open_destination(
    kafka: KafkaSettings | None, to: str | None, token: str | None, policy: Policy | None
) -> Iterator[Destination]:
    """The turns topic if `kafka` is given, and otherwise the gateway at `to`."""
    if kafka is None:
        endpoint = endpoint_of(to or "", token, "--to")
        destination = Destination(endpoint.name, HttpTransport(endpoint), policy)
    else:
        in_force = asyncio.run(_prepare_topics(kafka))
        # Imported here because the base install has no Kafka client.
        from driftline.sdk.kafka import KafkaTransport

        name = f"{kafka.topic('turns')} at {kafka.address}"
        destination = Destination(name, KafkaTransport(kafka, policy or in_force))
    with closing(destination.transport):
        yield destination


async def _prepare_topics(kafka: KafkaSettings) -> Policy:
    """Returns the processors' policy, so that text which they would redact is not logged."""
    async with open_log(kafka, create_topics=True) as log:
        change = await last_policy_change(log, 0)
    return Policy(change.policy if change else None)
