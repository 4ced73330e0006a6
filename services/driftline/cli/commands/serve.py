"""`serve`, and its three roles as commands of their own."""

import asyncio
import gc
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from driftline.cli.options.declaring import option, option_group
from driftline.cli.options.kafka import kafka_options, required
from driftline.cli.options.notifying import NotifyOptions, notify_options
from driftline.cli.options.serving import access_options, gateway_options
from driftline.cli.options.shared import (
    DEFAULT_DATA,
    DataDirectory,
    Embeddings,
    MaxSize,
    PolicyFile,
    Port,
    RetentionTime,
    RiskModelFile,
)
from driftline.cli.output.terminal import warn
from driftline.errors import DriftlineError
from driftline.events.policy import load_policy
from driftline.events.policy.risk_file import read_risk
from driftline.exporter.collector import MAX_NAMED_FINDINGS, MAX_SYSTEMS
from driftline.gateway.access import Access
from driftline.gateway.routes import GatewaySettings
from driftline.log.retention import Retention
from driftline.log.settings import KafkaSettings
from driftline.server.service import DEFAULT_PORT, ServiceSettings, run_service

DEFAULT_POLICY = "policy.yaml"


def _processing(
    embeddings: Embeddings = "auto",
    session_timeout: Annotated[
        float, option("--session-timeout", "Seconds of silence before a worker loses its partitions.", min=1)
    ] = 10,
    max_systems: Annotated[
        int, option("--max-systems", "Systems with metrics of their own.", min=1)
    ] = MAX_SYSTEMS,
    max_named_findings: Annotated[
        int, option("--max-named-findings", "Open findings with series that name their run.", min=1)
    ] = MAX_NAMED_FINDINGS,
    risk: RiskModelFile = None,
) -> dict[str, Any]:
    limits = {"max_systems": max_systems, "max_named_findings": max_named_findings}
    return {"embeddings": embeddings, "session_timeout_s": session_timeout, "risk": read_risk(risk), **limits}


processing_options = option_group("processing", _processing)


@kafka_options
@access_options
@gateway_options
@processing_options
@notify_options
def serve(
    kafka: KafkaSettings | None,
    access: Access,
    intake: GatewaySettings,
    processing: dict[str, Any],
    notifying: NotifyOptions,
    data: DataDirectory = None,
    retention: RetentionTime = None,
    max_size: MaxSize = None,
    port: Port = DEFAULT_PORT,
    policy: PolicyFile = None,
) -> None:
    """Run the gateway, processor, metrics and explorer in one process, on Kafka or the embedded log."""
    if kafka is not None and data is not None:
        raise DriftlineError("give --kafka or --data, not both")
    data = data or DEFAULT_DATA
    settings = ServiceSettings(
        kafka or data,
        port=port,
        # So that a server that began with no policy can be given one without a restart.
        policy_file=data / DEFAULT_POLICY,
        notify=notifying.settings(None if kafka else data),
        access=access,
        retention=Retention.parse(retention, max_size),
        gateway=replace(intake, kafka=kafka),
        **processing,
    )
    _run(settings, policy)


@kafka_options
@access_options
@processing_options
@notify_options
def processor(
    kafka: KafkaSettings | None,
    access: Access,
    processing: dict[str, Any],
    notifying: NotifyOptions,
    retention: RetentionTime = None,
    port: Port = 9464,
    policy: PolicyFile = None,
) -> None:
    """Run one worker, which folds its share of the partitions and serves their metrics."""
    if notifying.urls and notifying.explorer_url is None:
        raise DriftlineError("a processor serves no explorer, so --notify needs --explorer-url for its links")
    settings = ServiceSettings(required(kafka), frozenset({"processor"}), port, access=access, **processing)
    _run(replace(settings, notify=notifying.settings(None), retention=Retention.parse(retention)), policy)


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
    settings = ServiceSettings(required(kafka), frozenset({"gateway"}), port, access=access)
    _run(replace(settings, gateway=replace(intake, kafka=kafka)), policy)


@kafka_options
@access_options
def explorer(
    kafka: KafkaSettings | None, access: Access, port: Port = 4319, policy: PolicyFile = None
) -> None:
    """Serve the run explorer from Kafka's topics."""
    _run(ServiceSettings(required(kafka), frozenset({"explorer"}), port, access=access), policy)


def _run(settings: ServiceSettings, policy: Path | None) -> None:
    path = policy or settings.policy_file
    if path is not None and (policy or path.exists()):
        settings = replace(settings, policy=load_policy(path), policy_file=path)

    async def serve_until_stopped() -> None:
        async with run_service(settings) as service:
            if isinstance(settings.log, KafkaSettings):
                # Imported here because the base install has no Kafka client.
                from driftline.log.kafka_client import fetch_bare_records

                fetch_bare_records()
            gc.freeze()
            roles = ", ".join(sorted(settings.roles))
            warn(f"driftline ({roles}) is at {service.url}, with its log at {service.log.name}")
            await service.until_stopped()

    asyncio.run(serve_until_stopped())
