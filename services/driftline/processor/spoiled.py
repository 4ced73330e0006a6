"""What one run's records may cost when they cannot be written: that run, and never its partition.

An output that cannot be encoded, or that the broker refuses for its size, would fail again on every restart.
"""

import contextlib
import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

import msgspec

from driftline.events.outputs import Finding, Signals
from driftline.exporter.collector import Exporter
from driftline.log.base import MAX_VALUE_BYTES, Entry, Record
from driftline.processor.dead_letters import dead_letter

logger = logging.getLogger(__name__)

_T = TypeVar("_T")
_to_json = msgspec.json.Encoder().encode


class Spoiled:
    def __init__(self, partition: int, exporter: Exporter) -> None:
        self._partition = partition
        self._exporter = exporter
        self._letters: list[Entry] = []

    def outputs(self, values: Sequence[Signals] | Sequence[Finding], offset: int) -> list[Entry]:
        """Keyed by run id. One that cannot be written is left out."""
        with contextlib.suppress(Exception):
            encoded = list(map(_to_json, values))
            if max(map(len, encoded), default=0) <= MAX_VALUE_BYTES:
                return list(map(Entry, [each.run_id.encode() for each in values], encoded))
        return [
            Entry(each.run_id.encode(), value)
            for each in values
            if (value := self.encoded(each.run_id, each, offset, _to_json)) is not None
        ]

    def encoded(
        self, run_id: str, value: _T, offset: int, encode: Callable[[_T], bytes], limit: int = MAX_VALUE_BYTES
    ) -> bytes | None:
        """None if it cannot be written, and a dead letter says so."""
        try:
            if len(encoded := encode(value)) <= limit:
                return encoded
            self.note(run_id, offset, f"is over {limit:,} bytes")
        except Exception as error:
            self.note(run_id, offset, f"could not be encoded ({type(error).__name__})")
        return None

    def note(self, run_id: str, offset: int, what: str) -> None:
        logger.error("partition %d: a result or the state of run %r %s", self._partition, run_id, what)
        source = Record(self._partition, offset, 0, run_id.encode(), None)
        letter = dead_letter(source, "internal", f"a result or the state of this run {what}")
        self._letters.append(Entry(letter.id.encode(), _to_json(letter)))
        self._exporter.count_dead_letter(letter.reason)

    def take_letters(self) -> list[Entry]:
        letters, self._letters = self._letters, []
        return letters
