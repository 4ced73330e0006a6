"""`serve`, and its three roles as commands of their own."""

import asyncio
import gc
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from driftline.cli.network import access_options, gateway_options
from driftline.cli.options import DataDirectory, Embeddings, PolicyFile, kafka_options, option, required
from driftline.cli.terminal import warn
from driftline.errors import DriftlineError
from driftline.events.policy import load_policy
from driftline.gateway.access import Access
from driftline.gateway.routes import GatewaySettings
from driftline.log.settings import KafkaSettings
from driftline.server.service import DEFAULT_PORT, ServiceSettings, run_service

DEFAULT_DATA = Path(".driftline")

Port = Annotated[int, option("--port", "The HTTP port; 0 takes a free one.", min=0, max=65535)]
SessionTimeout = Annotated[
    float, option("--session-timeout", "Seconds of silence before a worker loses its partitions.", min=1)
]


@kafka_options
@access_options
@gateway_options
def serve(
    kafka: KafkaSettings | None,
    access: Access,
    intake: GatewaySettings,
    data: DataDirectory = None,
    port: Port = DEFAULT_PORT,
    policy: PolicyFile = None,
    embeddings: Embeddings = "auto",
    session_timeout: SessionTimeout = 10,
) -> None:
    """Run the gateway, processor, metrics and explorer in one process, on Kafka or the embedded log."""
    if kafka is not None and data is not None:
        raise DriftlineError("give --kafka or --data, not both")
    _run(
        ServiceSettings(
            log=kafka or data or DEFAULT_DATA,
            port=port,
            policy=load_policy(policy),
            access=access,
            gateway=replace(intake, kafka=kafka),
            embeddings=embeddings,
            session_timeout_s=session_timeout,
        )
    )


@kafka_options
@access_options
def processor(
    kafka: KafkaSettings | None,
    access: Access,
    port: Port = 9464,
    policy: PolicyFile = None,
    embeddings: Embeddings = "auto",
    session_timeout: SessionTimeout = 10,
) -> None:
    """Run one worker, which folds its share of the partitions and serves their metrics."""
    _run(
        ServiceSettings(
            log=required(kafka),
            roles=frozenset({"processor"}),
            port=port,
            policy=load_policy(policy),
            access=access,
            embeddings=embeddings,
            session_timeout_s=session_timeout,
        )
    )


@kafka_options
@access_options
@gateway_options
def gateway(
    kafka: KafkaSettings | None,
    access: Access,
    intake: GatewaySettings,
    port: Port = DEFAULT_PORT,
    policy: PolicyFile = None,
) -> None:
    """Take turns and spans over HTTP and write them to Kafka."""
    settings = ServiceSettings(required(kafka), frozenset({"gateway"}), port, load_policy(policy), access)
    _run(replace(settings, gateway=replace(intake, kafka=kafka)))


@kafka_options
@access_options
def explorer(
    kafka: KafkaSettings | None, access: Access, port: Port = 4319, policy: PolicyFile = None
) -> None:
    """Serve the run explorer from Kafka's topics."""
    _run(ServiceSettings(required(kafka), frozenset({"explorer"}), port, load_policy(policy), access))


def _run(settings: ServiceSettings) -> None:
    async def serve_until_stopped() -> None:
        async with run_service(settings) as service:
            # A batch allocates thousands of objects, and by default every 700 start a collection.
            gc.freeze()
            gc.set_threshold(50_000, 20, 100)
            roles = ", ".join(sorted(settings.roles))
            warn(f"driftline ({roles}) is at {service.url}, with its log at {service.log.name}")
            await service.until_stopped()

    asyncio.run(serve_until_stopped())
