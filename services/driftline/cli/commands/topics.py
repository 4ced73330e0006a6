"""`driftline topics`."""

import asyncio
from typing import Annotated

import typer

from driftline.cli.options import kafka_options, option, required
from driftline.log.connect import require_kafka
from driftline.log.settings import KafkaSettings

topics = typer.Typer(help="Manage driftline's Kafka topics.", no_args_is_help=True)


@topics.command()
@kafka_options
def apply(
    kafka: KafkaSettings | None,
    partitions: Annotated[int | None, option("--partitions", "For every topic.", min=1, max=1024)] = None,
    replicas: Annotated[int | None, option("--replicas", "Copies of each new topic.", min=1)] = None,
    check: Annotated[
        bool, option("--check", "Create nothing, and exit 1 if a topic is missing or differs.")
    ] = False,
) -> None:
    """Create missing topics, and report those that differ. An existing topic is never changed."""
    settings = required(kafka)
    require_kafka()
    from driftline.log.admin import find_topics

    reports = asyncio.run(
        find_topics(settings, create=not check, compare=True, partitions=partitions, replicas=replicas)
    )
    for report in reports:
        if report.differences:
            print(f"{report.name}: differs: {'; '.join(report.differences)}")
        elif not report.partitions:
            print(f"{report.name}: missing")
        else:
            state = "created" if report.created else "up to date"
            print(f"{report.name}: {state}, {report.partitions} partitions")
    if check and any(report.differences or not report.partitions for report in reports):
        raise typer.Exit(1)
