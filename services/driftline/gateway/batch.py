"""What one request, or one of a Collector's records, adds to the log."""

import logging
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

import msgspec
import orjson

from driftline.events.outputs import DeadLetter
from driftline.events.parsing import Arrival, InvalidTurnError, Refusal, loss_notice, validate_turn
from driftline.events.policy import Policy
from driftline.exporter.collector import Exporter
from driftline.formats.faults import BUGS
from driftline.gateway.intake import prepare_under
from driftline.gateway.no_text import keyed
from driftline.gateway.privacy import active_privacy, protect_rejected, redact_note
from driftline.gateway.run_privacy import RunPrivacy
from driftline.gateway.writer import GroupWriter
from driftline.log.base import Entry, Log, Record
from driftline.processor.dead_letters import dead_letter

logger = logging.getLogger(__name__)

NEVER_LOGGED = -1
"""The partition and offset of a dead letter that was refused before it reached the turns."""
# For each request, however small it was compressed. The reply and the metrics still have every rejection.
MAX_DEAD_LETTERS = 100
MAX_DEAD_BYTES = 250_000


@dataclass
class PendingWrites:
    policy: Policy
    entries: list[Entry] = field(default_factory=list)
    dead_letters: list[DeadLetter] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    """By the outcomes of Exporter.count_ingested."""
    refusals: Counter[Refusal] = field(default_factory=Counter)
    renamed: dict[str, str] = field(default_factory=dict)
    """The original of each run id that was redacted."""
    dead_bytes: int = 0

    def add(self, event: Any) -> tuple[str, ...]:
        """Returns a warning for each odd field that is ignored. Raises InvalidTurnError."""
        self._enter(arrival := validate_turn(event))
        return arrival.warnings

    def add_loss(self, event: Any) -> None:
        """Tells the run of a rejected turn, which must not look healthy without it."""
        with suppress(InvalidTurnError):
            if (notice := loss_notice(event)) is None:
                return
            if not all(each.keep_text for each in active_privacy(self.policy)):
                # Its id is a hash of the turn's text.
                event_id = keyed(notice.turn.event_id or "", notice.turn.run_id)
                notice = validate_turn(orjson.loads(notice.body) | {"event_id": event_id})
            self._enter(notice)

    def _enter(self, arrival: Arrival) -> None:
        try:
            entry, clipped = prepare_under(arrival, self.policy.for_system(arrival.turn.system))
        except BUGS as error:
            # Only the type, because the message may quote text.
            logger.error("could not prepare a turn: %s", type(error).__name__)
            raise InvalidTurnError("internal", type(error).__name__) from None
        # orjson leaves kilobytes of spare room in what it returns, and a request may hold many thousands.
        self.entries.append(Entry(entry.key, bytes(memoryview(entry.value or b""))))
        if (logged_as := (entry.key or b"").decode()) != arrival.turn.run_id:
            self.renamed[logged_as] = arrival.turn.run_id
        if clipped:
            self.counts["clipped"] += 1

    def reject(self, raw: bytes, error: InvalidTurnError, place: str, searchable: bool = True) -> str:
        """Keeps a dead letter, and returns the reason in a form that is safe to repeat.

        Where a policy redacts, bytes that its patterns cannot search are not kept.
        """
        reason = redact_note(str(error), self.policy)
        self.counts["rejected"] += 1
        self.refusals[error.reason] += 1
        if len(self.dead_letters) < MAX_DEAD_LETTERS:
            room = MAX_DEAD_BYTES - self.dead_bytes
            usable = room and (searchable or not active_privacy(self.policy))
            whole = protect_rejected(raw, self.policy) if usable else b""
            self.dead_bytes += len(kept := whole[:room])
            letter = dead_letter(Record(NEVER_LOGGED, NEVER_LOGGED, 0.0, None, kept), error.reason, "")
            self.dead_letters.append(
                msgspec.structs.replace(
                    letter,
                    id=f"gateway:{sha256(place.encode() + kept).hexdigest()[:20]}",
                    detail=f"{place}: {reason}"[:2000],
                    length=len(raw),
                    clipped=not room or len(kept) < len(whole),
                )
            )
        return reason


class BatchWriter:
    def __init__(self, log: Log, exporter: Exporter) -> None:
        self._turns = GroupWriter(log, "turns")
        self._dead_letters = GroupWriter(log, "dead-letters")
        self._log = log
        self._exporter = exporter
        self._runs = RunPrivacy(log, Policy())

    async def write(self, batch: PendingWrites, route: str) -> None:
        """Returns once all is durable. Raises LogUnavailableError."""
        if self._runs.policy.digest != batch.policy.digest:
            self._runs.close()
            self._runs = RunPrivacy(self._log, batch.policy)
        entries = await self._runs.protect(batch.entries, batch.renamed)
        letters = [Entry(each.id.encode(), msgspec.json.encode(each)) for each in batch.dead_letters]
        # Dead letters first: if the turns came first and these failed, the retry would repeat the turns.
        await self._dead_letters.append(letters)
        await self._turns.append(entries)
        for reason in batch.refusals.elements():
            self._exporter.count_dead_letter(reason)
        for outcome, count in batch.counts.items():
            self._exporter.count_ingested(route, outcome, count)

    async def close(self) -> None:
        self._runs.close()
        await self._turns.close()
        await self._dead_letters.close()
