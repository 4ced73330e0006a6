"""`driftline doctor`."""

import asyncio
from collections import Counter
from typing import Annotated, Literal

import typer

from driftline.audit.doctor.checks import diagnose
from driftline.audit.doctor.facts import Check, Facts
from driftline.audit.doctor.from_log import examine_log
from driftline.audit.doctor.from_server import examine_server
from driftline.cli.options.declaring import only_target, option
from driftline.cli.options.kafka import kafka_options
from driftline.cli.options.shared import DataDirectory, PolicyFile
from driftline.cli.output.terminal import console, count, print_json, printable
from driftline.cli.sending.destinations import endpoint_of
from driftline.log.connect import require_kafka
from driftline.log.settings import KafkaSettings
from driftline.sdk.http import open_http

_STYLES = {"ok": "green", "warn": "yellow", "fail": "bold red"}


@kafka_options
def doctor(
    kafka: KafkaSettings | None,
    data: DataDirectory = None,
    url: Annotated[str | None, option("--url", "A running server's address.", metavar="URL")] = None,
    policy: PolicyFile = None,
    read_token: Annotated[str | None, option("--read-token", "That server's bearer token.")] = None,
    output: Annotated[Literal["text", "json"], option("--format", "json is one check a line.")] = "text",
) -> None:
    """Check the broker, topics, processor, policy and coverage, and say what to fix. It writes nothing."""
    target = None
    if kafka or data or url or not policy:
        usage = "give one of --kafka HOST:PORT, --data DIR and --url URL, or --policy FILE alone"
        target = only_target(usage, kafka=kafka and kafka.address, data=data, url=url)
    facts = Facts()
    if url and target == "url":
        endpoint = endpoint_of(url, read_token, "--url")
        with open_http(endpoint) as client:
            facts = examine_server(client, endpoint.url.join(".."), endpoint.name)
    elif kafka and target == "kafka":
        require_kafka()
        facts = asyncio.run(examine_log(kafka))
    elif data:
        facts = asyncio.run(examine_log(data))
    checks = diagnose(facts, policy)
    if output == "json":
        print_json(*checks)
    else:
        _print_text(checks)
    if any(check.level == "fail" for check in checks):
        raise typer.Exit(1)


def _print_text(checks: list[Check]) -> None:
    out = console()
    for check in checks:
        out.print(f"{check.level:<6}", style=_STYLES[check.level], end="")
        out.print(f"{check.name:<14}{printable(check.message)}", soft_wrap=True)
        if check.fix:
            out.print(f"{'':<20}fix: {printable(check.fix)}", soft_wrap=True)
    levels = Counter(check.level for check in checks)
    out.print(f"\n{count(levels['fail'], 'failure')}, {count(levels['warn'], 'warning')}")
