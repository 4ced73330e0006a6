"""`driftline topics`."""

import asyncio
from typing import Annotated

import typer

from driftline.cli.options.declaring import option
from driftline.cli.options.kafka import kafka_options, required
from driftline.cli.options.shared import RetentionTime
from driftline.log.connect import require_kafka
from driftline.log.retention import Retention
from driftline.log.settings import KafkaSettings

topics = typer.Typer(help="Manage driftline's Kafka topics.", no_args_is_help=True)


@topics.command()
@kafka_options
def apply(
    kafka: KafkaSettings | None,
    partitions: Annotated[int | None, option("--partitions", "For every topic.", min=1, max=1024)] = None,
    replicas: Annotated[int | None, option("--replicas", "Copies of each new topic.", min=1)] = None,
    retention: RetentionTime = None,
    check: Annotated[
        bool, option("--check", "Change nothing, and exit 1 if a topic is missing or differs.")
    ] = False,
) -> None:
    """Create missing topics, put right the settings that would lose data, and report what else differs."""
    settings, kept = required(kafka), Retention.parse(retention)
    require_kafka()
    from driftline.log.admin import find_topics

    reports = asyncio.run(
        find_topics(
            settings, create=not check, compare=True, partitions=partitions, replicas=replicas, retention=kept
        )
    )
    for report in reports:
        if report.repairs:
            print(f"{report.name}: changed: {'; '.join(report.repairs)}")
        if report.differences:
            print(f"{report.name}: differs: {'; '.join(report.differences)}")
        elif not report.partitions:
            print(f"{report.name}: {'hidden, without the right Describe' if report.hidden else 'missing'}")
        elif not report.repairs:
            state = "created" if report.created else "up to date"
            print(f"{report.name}: {state}, {report.partitions} partitions")
    if any(not report.partitions or (check and report.differences) for report in reports):
        raise typer.Exit(1)
