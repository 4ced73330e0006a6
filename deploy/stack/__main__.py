"""`make stack`: Kafka, driftline, Prometheus and Alertmanager on loopback, until Ctrl-C."""

import signal
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from deploy.stack.kafka import KafkaCluster
from deploy.stack.monitoring import Alertmanager, Prometheus
from deploy.stack.process import Process, StartError, free_port, port_is_free
from deploy.stack.service import Service
from deploy.stack.tools import CACHE, MissingToolError
from deploy.stack.webhook import Webhook, show


def main(
    data: Annotated[Path, typer.Option(help="Holds the parts' data and logs.")] = CACHE / "stack",
    policy: Annotated[Path | None, typer.Option(help="A policy file.", exists=True)] = None,
    webhook: Annotated[
        str | None, typer.Option(help="Send pages to this URL instead of printing them.")
    ] = None,
    free_ports: Annotated[bool, typer.Option("--free-ports", help="Leave the usual ports alone.")] = False,
) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _interrupt)
    try:
        with ExitStack() as stack:
            _watch(_start(stack, data.resolve(), policy, webhook, free_ports))
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
    except (MissingToolError, StartError) as error:
        print(f"error: {error}", file=sys.stderr)
        raise typer.Exit(2) from None


def _interrupt(*_: object) -> None:
    # A second signal, as make passes one on, must not cut the shutdown short and strand a broker.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def _start(
    stack: ExitStack, data: Path, policy: Path | None, webhook: str | None, free_ports: bool
) -> list[Process]:
    def port(usual: int) -> int:
        return usual if not free_ports and port_is_free(usual) else free_port()

    print(f"Starting, with data and logs in {data}", file=sys.stderr, flush=True)
    kafka = stack.enter_context(KafkaCluster(data / "kafka", port=port(9092), heap="1g", quick_start=False))
    options = ["--kafka", kafka.address, *(["--policy", str(policy.resolve())] if policy else [])]
    server = stack.enter_context(Service("serve", *options, port=port(4318), directory=data / "driftline"))
    webhook = webhook or stack.enter_context(Webhook(on_page=show)).url
    alertmanager = stack.enter_context(Alertmanager(data / "alertmanager", webhook, port=port(9093)))
    prometheus = stack.enter_context(
        Prometheus(data / "prometheus", [server.address], alertmanager.address, port=port(9090))
    )
    driftline = Path(sys.executable).with_name("driftline")
    print(
        f"Explorer      {server.url}\nKafka         {kafka.address}\n"
        f"Prometheus    {prometheus.url}\nAlertmanager  {alertmanager.url}\n\n"
        "For a first page, run this in another terminal. Ctrl-C stops everything.\n"
        f"  {driftline} lab run chain-gain-0.02 --to {server.url}\n",
        flush=True,
    )
    return [kafka.brokers[0], server, alertmanager, prometheus]


def _watch(parts: list[Process]) -> None:
    """The rest keep running when one part exits, so that its page can be seen."""
    while parts:
        time.sleep(0.5)
        for part in [part for part in parts if not part.running]:
            print(f"A part exited with code {part.returncode}. Its log: {part.log_path}", file=sys.stderr)
            parts.remove(part)
    raise StartError("every part has exited")


typer.run(main)
