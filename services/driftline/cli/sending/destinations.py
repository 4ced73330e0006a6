"""Where `driftline send` delivers: a gateway, or the turns topic itself.

What only a policy or Kafka needs is imported late, since it would double the time to start.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from driftline.errors import DriftlineError
from driftline.events.parsing import Arrival
from driftline.log.settings import KafkaSettings
from driftline.sdk.http import Endpoint, HttpTransport
from driftline.sdk.transport import Transport

if TYPE_CHECKING:
    from driftline.events.policy import Policy


class Destination(NamedTuple):
    name: str
    transport: Transport
    encode: Callable[[Arrival], bytes] = attrgetter("body")
    """Raises InvalidTurnError."""


def endpoint_of(address: str, token: str | None, flag: str) -> Endpoint:
    address = address if "://" in address else f"http://{address}"
    try:
        Endpoint.parse(address, None)
    except DriftlineError:
        raise DriftlineError(f"{flag} takes an address such as http://127.0.0.1:4318") from None
    return Endpoint.parse(address, token)


@contextmanager
def open_destination(
    kafka: KafkaSettings | None, to: str | None, token: str | None, policy: "Policy | None"
) -> Iterator[Destination]:
    """The turns topic if `kafka` is given, and otherwise the gateway at `to`."""
    destination = _topic(kafka, policy) if kafka else _gateway(endpoint_of(to or "", token, "--to"), policy)
    with closing(destination.transport):
        yield destination


def _gateway(endpoint: Endpoint, policy: "Policy | None") -> Destination:
    if policy is None:
        return Destination(endpoint.name, HttpTransport(endpoint))
    from driftline.gateway.intake import prepare

    return Destination(
        endpoint.name, HttpTransport(endpoint), lambda turn: prepare(turn, policy).value or b""
    )


def _topic(kafka: KafkaSettings, policy: "Policy | None") -> Destination:
    """Without a policy it takes the processors', so that text which they would redact is not logged."""
    import asyncio

    from driftline.audit.in_force import policy_in_force
    from driftline.events.policy import Policy
    from driftline.log.connect import open_log

    async def create_topics() -> Policy:
        async with open_log(kafka, create_topics=True) as log:
            return policy or await policy_in_force(log) or Policy()

    chosen = asyncio.run(create_topics())
    # Only now, since `open_log` explains a missing Kafka client.
    from driftline.sdk.kafka import KafkaTransport

    return Destination(f"{kafka.topic('turns')} at {kafka.address}", KafkaTransport(kafka, chosen))
