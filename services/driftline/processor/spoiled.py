"""What one run's records may cost when they cannot be written: that run, and never its partition.

An output that cannot be encoded, or that the broker refuses for its size, would fail again on every restart.
"""

import logging
from collections.abc import Callable, Iterable
from typing import TypeVar

import msgspec

from driftline.exporter.collector import Exporter
from driftline.log.base import MAX_VALUE_BYTES, Entry, Record
from driftline.processor.dead_letters import dead_letter

logger = logging.getLogger(__name__)

_T = TypeVar("_T")


class Spoiled:
    def __init__(self, partition: int, exporter: Exporter) -> None:
        self._partition = partition
        self._exporter = exporter
        self._letters: list[Entry] = []

    def entries(
        self,
        values: Iterable[tuple[str, _T]],
        offset: int,
        encode: Callable[[_T], bytes] = msgspec.json.encode,
        limit: int = MAX_VALUE_BYTES,
    ) -> list[Entry]:
        """Keyed by run id. One that cannot be written is left out, and a dead letter says so."""
        entries = []
        for run_id, value in values:
            try:
                if len(encoded := encode(value)) > limit:
                    self.note(run_id, offset, f"is over {limit:,} bytes")
                else:
                    entries.append(Entry(run_id.encode(), encoded))
            except Exception as error:
                self.note(run_id, offset, f"could not be encoded ({type(error).__name__})")
        return entries

    def note(self, run_id: str, offset: int, what: str) -> None:
        logger.error("partition %d: a result or the state of run %r %s", self._partition, run_id, what)
        source = Record(self._partition, offset, 0, run_id.encode(), None)
        letter = dead_letter(source, "internal", f"a result or the state of this run {what}")
        self._letters.append(Entry(letter.id.encode(), msgspec.json.encode(letter)))
        self._exporter.count_dead_letter(letter.reason)

    def take_letters(self) -> list[Entry]:
        letters, self._letters = self._letters, []
        return letters
