"""One process with any of the three roles, behind one HTTP port."""

import asyncio
import contextlib
import re
import signal
import socket
from collections.abc import AsyncIterator, Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Protocol

from aiohttp import web

from driftline.events.policy import Policy
from driftline.events.policy.risk_file import RiskFile
from driftline.explorer.routes import mount_explorer
from driftline.exporter.collector import MAX_NAMED_FINDINGS, MAX_SYSTEMS, Exporter
from driftline.gateway.access import Access, protect
from driftline.gateway.privacy_key import use_write_token
from driftline.gateway.routes import GatewaySettings, mount_gateway
from driftline.log.base import Log
from driftline.log.connect import open_log
from driftline.log.retention import Retention
from driftline.log.settings import KafkaSettings
from driftline.log.sqlite import SqliteLog
from driftline.log.topics import DEFAULT_PREFIX
from driftline.notify.notifier import Notifier, NotifySettings
from driftline.processor.embedded import EmbeddedProcessor
from driftline.processor.embeddings import embedding_enricher
from driftline.processor.enrich import Enrichers
from driftline.processor.judges import ModelJudges
from driftline.server.act_routes import mount_acts
from driftline.server.connections import Connections
from driftline.server.kept_privacy import KeptPrivacy
from driftline.server.live_policy import LivePolicy
from driftline.server.probes import mount_probes
from driftline.server.standing import StandingActs

Role = Literal["gateway", "processor", "explorer"]

ALL_ROLES: frozenset[Role] = frozenset({"gateway", "processor", "explorer"})
DEFAULT_PORT = 4318

_DRAIN_REQUESTS_S = 10.0


@dataclass(frozen=True)
class ServiceSettings:
    log: KafkaSettings | Path
    roles: frozenset[Role] = ALL_ROLES
    port: int = DEFAULT_PORT
    """0 takes a free one."""
    policy: Policy = field(default_factory=Policy)
    risk: RiskFile | None = None
    policy_file: Path | None = None
    """It is watched, and replaces `policy` whenever it changes."""
    notify: NotifySettings = field(default_factory=NotifySettings)
    access: Access = field(default_factory=Access)
    gateway: GatewaySettings = field(default_factory=GatewaySettings)
    retention: Retention = field(default_factory=Retention)
    embeddings: str = "auto"
    session_timeout_s: float = 10.0
    max_systems: int = MAX_SYSTEMS
    max_named_findings: int = MAX_NAMED_FINDINGS


class Processor(Protocol):
    @property
    def ready(self) -> bool: ...

    @property
    def problem(self) -> str | None: ...

    def held(self) -> Collection[int]: ...

    def adopt(self, policy: Policy) -> None: ...

    async def run(self, stop: asyncio.Event) -> None: ...


@dataclass
class Service:
    url: str
    log: Log
    stop: asyncio.Event

    async def until_stopped(self) -> None:
        """Returns on SIGINT or SIGTERM, or when the processor fails."""
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            with contextlib.suppress(NotImplementedError):
                loop.add_signal_handler(number, self.stop.set)
        await self.stop.wait()


@contextlib.asynccontextmanager
async def run_service(settings: ServiceSettings) -> AsyncIterator[Service]:
    """Leaving it drains: requests finish, then the processor saves its work or raises its error."""
    app = web.Application()
    protect(app, settings.access)
    use_write_token(settings.access.write_token)
    policy = LivePolicy(settings.policy, settings.policy_file, settings.risk)
    async with open_log(
        settings.log, create_topics=settings.roles != {"explorer"}, retention=settings.retention
    ) as log:
        kept = KeptPrivacy(log, policy, processes="processor" in settings.roles)
        if not settings.policy.document:
            await kept.start()
        standing = StandingActs(log)
        exporter = Exporter(
            policy(),
            _audit_options(settings.log),
            max_systems=settings.max_systems,
            max_named_findings=settings.max_named_findings,
            silenced=standing.silenced,
        )
        exporter.policy_refused = lambda: policy.refusal is not None
        checks: dict[str, Callable[[], bool]] = {"halts and feedback are being read": standing.loaded.is_set}
        if settings.roles != {"processor"}:
            mount_acts(app, log, policy, standing)
        if "gateway" in settings.roles:
            mount_gateway(app, log, policy, exporter, settings.gateway)
        if "explorer" in settings.roles:
            # An explorer that has only a read token only reads, so it cannot start lab runs.
            access = settings.access
            lab = "gateway" in settings.roles or access.read_token is None or access.write_token is not None
            checks["the explorer is reading the log"] = mount_explorer(
                app, log, policy, lab=lab, policy_file=policy.path
            )
        processor = _processor(settings, log, exporter, policy) if "processor" in settings.roles else None
        if processor is not None:
            checks["the processor is joining or restoring state"] = lambda: processor.ready
        policy.listeners.append(exporter.adopt)
        mount_probes(app, log, exporter, checks, lambda: None if processor is None else processor.problem)
        connections = Connections(app)

        runner = web.AppRunner(
            app, access_log=None, auto_decompress=False, shutdown_timeout=_DRAIN_REQUESTS_S
        )
        stop, drained = asyncio.Event(), asyncio.Event()
        following = [
            asyncio.create_task(each) for each in (standing.follow(), policy.follow(), kept.follow())
        ]
        processing = None
        try:
            await runner.setup()
            url = await connections.listen(runner, settings.access.host, settings.port)
            if processor is not None:
                notify = replace(
                    settings.notify, explorer_url=settings.notify.explorer_url or _reachable(url)
                )
                notifiers = [
                    Notifier(log, each, notify, exporter, standing.silenced) for each in notify.receivers
                ]
                for notifier in notifiers:
                    await notifier.prepare()
                processing = asyncio.create_task(_process(processor, notifiers, standing, drained))
                processing.add_done_callback(lambda _: stop.set())
            yield Service(url, log, stop)
        finally:
            connections.stop()
            await runner.cleanup()
            drained.set()
            for task in following:
                task.cancel()
            await asyncio.wait(following)
            if processing is not None:
                await processing


async def _process(
    processor: Processor, notifiers: list[Notifier], standing: StandingActs, stop: asyncio.Event
) -> None:
    # Until then, a page that a person has stopped would be raised again.
    while not standing.loaded.is_set():
        if stop.is_set():
            return
        await asyncio.sleep(0.02)
    notifying = [asyncio.create_task(each.run(processor.held)) for each in notifiers]
    try:
        await processor.run(stop)
    finally:
        for task in notifying:
            task.cancel()
        await asyncio.gather(*notifying, return_exceptions=True)


def _reachable(url: str) -> str:
    """An address that stands for all interfaces is no link."""
    return re.sub(r"//(0\.0\.0\.0|\[::\]):", f"//{socket.gethostname()}:", url)


def _audit_options(log: KafkaSettings | Path) -> list[str]:
    """How a page's replay command reaches this log. It holds no secret."""
    if isinstance(log, Path):
        return ["--data", str(log.resolve())]
    options = ["--kafka", log.address]
    if log.prefix != DEFAULT_PREFIX:
        options += ["--topic-prefix", log.prefix]
    return [*options, "--kafka-tls"] if log.ssl_context() else options


def _processor(settings: ServiceSettings, log: Log, exporter: Exporter, policy: LivePolicy) -> Processor:
    judges, embeddings = ModelJudges(policy()), embedding_enricher(settings.embeddings)
    enrichers: Enrichers = [judges] if embeddings is None else [embeddings, judges]
    processor: Processor
    if isinstance(log, SqliteLog):
        processor = EmbeddedProcessor(log, policy(), exporter, enrichers)
    else:
        from driftline.log.kafka import KafkaLog
        from driftline.processor.worker import KafkaProcessor

        assert isinstance(log, KafkaLog)
        processor = KafkaProcessor(log, policy(), exporter, enrichers, settings.session_timeout_s)
    policy.listeners += [judges.adopt, processor.adopt]
    return processor
