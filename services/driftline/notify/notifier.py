"""Sends the log's findings to one receiver, at least once each.

A worker sends the findings of the partitions that it holds. Its place in them is saved only after a message
is taken, so whoever holds a partition next sends what is left.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

import msgspec

from driftline.audit.deliveries import read_deliveries
from driftline.events.deliveries import Delivery
from driftline.events.outputs import Finding
from driftline.exporter.collector import Exporter
from driftline.exporter.links import SHIPPED_EXPLORER
from driftline.log.base import Entry, Log, LogUnavailableError, Record
from driftline.notify.message import compose
from driftline.notify.pace import Pace
from driftline.notify.receivers import DeliveryError, Receiver

logger = logging.getLogger(__name__)

POLL_S = 0.4
MAX_RETRY_S = 10.0
# Beyond this many, findings wait in the log and not in memory.
MAX_WAITING = 10_000
# A new receiver may be the mended URL of one that was failing this lately.
_INHERIT_S = 86_400

_decode_finding = msgspec.json.Decoder(Finding).decode


@dataclass(frozen=True)
class NotifySettings:
    receivers: tuple[Receiver, ...] = ()
    warnings: bool = False
    explorer_url: str | None = None
    """By default, the server's own address."""


@dataclass
class _Place:
    saved: Delivery
    read_to: int
    waiting: dict[str, tuple[Record, Finding]] = field(default_factory=dict)
    """By the finding's id, since a worker that starts again publishes some findings twice."""

    @property
    def sent_to(self) -> int:
        return next((record.offset for record, _ in self.waiting.values()), self.read_to)


class Notifier:
    def __init__(
        self,
        log: Log,
        receiver: Receiver,
        settings: NotifySettings,
        exporter: Exporter,
        silenced: Mapping[str, float],
    ) -> None:
        self._log = log
        self._receiver = receiver
        self._settings = settings
        self._exporter = exporter
        self._silenced = silenced
        self._places: dict[int, _Place] = {}
        self._pace = Pace()
        self._failures = 0
        self._error: str | None = None
        self._failed_at = 0.0
        exporter.note_notifications(receiver.name, waiting=0, failing=False)

    async def prepare(self) -> None:
        """Gives a new receiver its place, past the old findings. It must come before anything is folded."""
        await asyncio.gather(*map(self._saved_place, range(self._log.partitions)))

    async def run(self, held: Callable[[], Collection[int]]) -> None:
        while True:
            try:
                await self.step(held)
            except LogUnavailableError:
                pass  # The processor reports it.
            except Exception:
                # A notifier that died in silence would be worse than one that fails aloud.
                logger.exception("cannot notify %s, and keeps trying", self._receiver.name)
                self._exporter.note_notifications(self._receiver.name, len(self._waiting()), failing=True)
                await asyncio.sleep(MAX_RETRY_S)
            await asyncio.sleep(POLL_S)

    async def step(self, held: Callable[[], Collection[int]]) -> None:
        for outcome in await asyncio.gather(*map(self._read, held()), return_exceptions=True):
            # One partition that has no leader must not keep back the others' pages.
            if outcome is not None and not isinstance(outcome, LogUnavailableError):
                raise outcome
        self._places = {index: place for index, place in self._places.items() if index in held()}
        while time.time() >= self._retry_at and (size := self._pace.next_size(self._waiting(), time.time())):
            await self._send(self._waiting()[:size])
            await self._save()
        if not (waiting := len(self._waiting())):
            self._failures, self._error = 0, None
        self._exporter.note_notifications(self._receiver.name, waiting, self._error is not None)
        await self._save()

    @property
    def _retry_at(self) -> float:
        return self._failed_at + min(MAX_RETRY_S, 2 ** min(self._failures, 10) / 2) if self._failures else 0.0

    async def _saved_place(self, index: int) -> Delivery:
        # The end comes first, so that it is older than any finding of a worker that starts meanwhile.
        _, end = await self._log.bounds("findings", index)
        known = await read_deliveries(self._log, index)
        if (own := known.get(self._receiver.name)) is None:
            current = {each.name for each in self._settings.receivers}
            owed = [
                each
                for each in known.values()
                if each.error and each.receiver not in current and time.time() - each.at < _INHERIT_S
            ]
            own = Delivery(receiver=self._receiver.name, offset=end, at=time.time())
            own.offset = min([end, *(each.offset for each in owed)])
            await self._write(index, own)
            for each in owed:
                await self._write(index, Delivery(receiver=each.receiver, offset=each.offset))
        return own

    async def _read(self, index: int) -> None:
        if (place := self._places.get(index)) is None:
            saved = await self._saved_place(index)
            place = self._places[index] = _Place(saved, saved.offset)
        if len(place.waiting) >= (room := MAX_WAITING // self._log.partitions + 1):
            return
        async with contextlib.aclosing(self._log.read("findings", index, place.read_to)) as batches:
            async for records in batches:
                for record in records:
                    if (finding := self._wanted(record)) is not None:
                        place.waiting.setdefault(finding.id, (record, finding))
                place.read_to = records[-1].offset + 1
                if len(place.waiting) >= room:
                    return

    def _wanted(self, record: Record) -> Finding | None:
        try:
            finding = _decode_finding(record.value or b"")
        except (msgspec.DecodeError, UnicodeError) as error:
            logger.warning("skipped finding %d of partition %d: %s", record.offset, record.partition, error)
            return None
        loud_enough = finding.severity == "critical" or self._settings.warnings
        return finding if loud_enough and not finding.backfill else None

    def _waiting(self) -> list[Finding]:
        """Oldest first. Those that a person has dealt with meanwhile are dropped."""
        for place in self._places.values():
            for name in place.waiting.keys() & self._silenced.keys():
                if self._silenced[name] >= place.waiting[name][0].time:
                    del place.waiting[name]
        entries = (each for place in self._places.values() for each in place.waiting.values())
        return [finding for _, finding in sorted(entries, key=lambda each: each[0].time)]

    async def _send(self, findings: list[Finding]) -> None:
        name = self._receiver.name
        try:
            await self._receiver.send(compose(findings, self._settings.explorer_url or SHIPPED_EXPLORER))
        except DeliveryError as error:
            if self._error != str(error):
                logger.error("cannot notify %s, and keeps trying: %s", name, error)
            self._failures, self._error, self._failed_at = self._failures + 1, str(error), time.time()
            self._exporter.count_notification(name, "failed")
            return
        if self._failures:
            logger.info("%s takes notifications again", name)
        self._failures, self._error = 0, None
        self._exporter.count_notification(name, "sent")
        self._pace.note_sent(findings, time.time())
        for place in self._places.values():
            for finding in findings:
                place.waiting.pop(finding.id, None)

    async def _save(self) -> None:
        for index, place in self._places.items():
            saved, error = place.saved, self._error if place.waiting else None
            if (saved.offset, saved.error) != (place.sent_to, error) or (
                error and saved.at < self._failed_at
            ):
                latest = Delivery(receiver=saved.receiver, offset=place.sent_to, error=error, at=time.time())
                await self._write(index, latest)
                place.saved = latest

    async def _write(self, index: int, delivery: Delivery) -> None:
        entry = Entry(delivery.receiver.encode(), msgspec.json.encode(delivery))
        await self._log.append("deliveries", [entry], index)
