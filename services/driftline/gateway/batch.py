"""What one request, or one of a Collector's records, adds to the log."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Any

import msgspec

from driftline.events.outputs import DeadLetter
from driftline.events.parsing import InvalidTurnError, validate_turn
from driftline.events.policy import Policy
from driftline.events.policy.privacy import PrivacySettings
from driftline.exporter.collector import Exporter
from driftline.formats.faults import BUGS
from driftline.gateway.intake import prepare_noting_clips
from driftline.gateway.privacy import active_privacy, protect_rejected
from driftline.gateway.writer import GroupWriter
from driftline.log.base import Entry, Log, Record
from driftline.processor.dead_letters import dead_letter

logger = logging.getLogger(__name__)

NEVER_LOGGED = -1
"""The partition and offset of a dead letter that was refused before it reached the turns."""


@dataclass
class PendingWrites:
    policy: Policy
    entries: list[Entry] = field(default_factory=list)
    dead_letters: list[DeadLetter] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    """By the outcomes of Exporter.count_ingested."""

    def add(self, event: Any) -> None:
        """Raises InvalidTurnError."""
        arrival = validate_turn(event)
        try:
            entry, clipped = prepare_noting_clips(arrival, self.policy)
        except BUGS as error:
            # Only the type, because the message may quote text.
            logger.error("could not prepare a turn: %s", type(error).__name__)
            raise InvalidTurnError("internal", type(error).__name__) from None
        self.entries.append(entry)
        if clipped:
            self.counts["clipped"] += 1

    @cached_property
    def privacy(self) -> list[PrivacySettings]:
        return active_privacy(self.policy)

    def reject(self, raw: bytes, error: InvalidTurnError, place: str, searchable: bool = True) -> str:
        """Keeps a dead letter, and returns the reason in a form that is safe to repeat.

        Where a policy redacts, bytes that its patterns cannot search are not kept.
        """
        kept, reason = protect_rejected(
            raw if searchable or not self.privacy else b"", str(error), self.privacy
        )
        letter = dead_letter(Record(NEVER_LOGGED, NEVER_LOGGED, 0.0, None, kept), error.reason, "")
        identity = sha256(place.encode() + kept).hexdigest()[:20]
        self.dead_letters.append(
            msgspec.structs.replace(
                letter, id=f"gateway:{identity}", detail=f"{place}: {reason}"[:2000], length=len(raw)
            )
        )
        self.counts["rejected"] += 1
        return reason


class BatchWriter:
    def __init__(self, log: Log, exporter: Exporter) -> None:
        self._turns = GroupWriter(log, "turns")
        self._dead_letters = GroupWriter(log, "dead-letters")
        self._exporter = exporter

    async def write(self, batch: PendingWrites, route: str) -> None:
        """Returns once all is durable. Raises LogUnavailableError."""
        letters = [Entry(each.id.encode(), msgspec.json.encode(each)) for each in batch.dead_letters]
        # Dead letters first: if the turns came first and these failed, the retry would repeat the turns.
        await self._dead_letters.append(letters)
        await self._turns.append(batch.entries)
        for letter in batch.dead_letters:
            self._exporter.count_dead_letter(letter.reason)
        for outcome, count in batch.counts.items():
            self._exporter.count_ingested(route, outcome, count)

    async def close(self) -> None:
        await self._turns.close()
        await self._dead_letters.close()
