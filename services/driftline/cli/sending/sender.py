"""Sends turns in batches, and waits out an outage."""

import math
import secrets
from collections import Counter
from typing import Any

import orjson
import tenacity

from driftline.cli.output.terminal import count, warn
from driftline.cli.sending.destinations import Destination
from driftline.errors import DriftlineError
from driftline.events.parsing import DELIVERY_ID, Arrival, InvalidTurnError, validate_turn
from driftline.observer.recent import GENERATION
from driftline.sdk.transport import Receipt, UnavailableError

# A run must still remember every id of a batch when that batch is sent again.
BATCH_TURNS = GENERATION // 2
BATCH_BYTES = 2 * 1024 * 1024

_backoff = tenacity.wait_exponential(multiplier=0.1, max=5)


class Sender:
    """Each batch is confirmed before the next leaves, which keeps every run in order."""

    def __init__(self, destination: Destination, backfill: bool, retry_for_s: float) -> None:
        self.sent = Counter[str]()
        self.rejected = 0
        self._destination = destination
        self.backfill = backfill
        self._retry_for_s = retry_for_s
        self._entries: list[bytes] = []
        self._origins: list[tuple[str, str]] = []
        self._bytes = 0
        self._failed = False
        self._answered = False
        # Not a hash of the turn: an agent that is looping really does send the same one again.
        self._id_prefix = f"{DELIVERY_ID}{secrets.token_hex(8)}-"
        self._ids = 0

    def add(self, arrival: Arrival, place: str) -> None:
        try:
            entry = self._destination.encode(self._marked(arrival))
        except InvalidTurnError as error:
            self._reject(place, str(error))
            return
        if len(self._entries) >= BATCH_TURNS or self._bytes + len(entry) > BATCH_BYTES:
            self.flush()
        self._entries.append(entry)
        self._origins.append((place, "turn" if arrival.turn.span is None else "span event"))
        self._bytes += len(entry)

    def flush(self) -> None:
        if not self._entries:
            return
        self._failed = True
        rejections = self._deliver().rejections
        self._failed = False
        for index, (place, noun) in enumerate(self._origins):
            if index in rejections:
                self._reject(place, rejections[index])
            else:
                self.sent[noun] += 1
        self._entries, self._origins, self._bytes = [], [], 0

    def flush_unless_failed(self) -> None:
        """When a file is unusable, those before it still go out whole."""
        if not self._failed:
            self.flush()

    def tally(self) -> str:
        return " and ".join(count(number, noun) for noun, number in self.sent.items())

    def progress(self) -> str:
        if not self.sent:
            return ""
        rest = f", and those from {self._origins[0][0]} on are not confirmed" if self._origins else ""
        return f"; sent {self.tally()} before that{rest}"

    def _marked(self, arrival: Arrival) -> Arrival:
        marks: dict[str, Any] = {"backfill": True} if self.backfill else {}
        if arrival.turn.turn is None and arrival.turn.event_id is None:
            self._ids += 1
            marks["event_id"] = f"{self._id_prefix}{self._ids}"
        return validate_turn(orjson.loads(arrival.body) | marks) if marks else arrival

    def _deliver(self) -> Receipt:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(self._worth_retrying),
            stop=tenacity.stop_after_delay(self._retry_for_s),
            wait=self._pause,
            reraise=True,
        )
        name = self._destination.name
        try:
            receipt = retrying(self._destination.transport.send, self._entries)
        except (UnavailableError, DriftlineError) as error:
            raise DriftlineError(f"cannot send to {name}: {error}") from None
        if receipt.refused:
            raise DriftlineError(f"{name} answered {receipt.reason}")
        self._answered = True
        return receipt

    def _worth_retrying(self, error: BaseException) -> bool:
        """An address that has never answered is more likely wrong than restarting."""
        if self._retry_for_s == math.inf:
            return isinstance(error, UnavailableError | DriftlineError)
        if not isinstance(error, UnavailableError):
            return False
        self._answered |= error.connected
        return self._answered

    def _pause(self, attempt: tenacity.RetryCallState) -> float:
        error = attempt.outcome and attempt.outcome.exception()
        asked = error.retry_after_s if isinstance(error, UnavailableError) else 0
        left = max(self._retry_for_s - (attempt.seconds_since_start or 0), 0)
        if attempt.attempt_number == 1 and left:
            limit = "until it is back" if left == math.inf else f"for up to {self._retry_for_s:g} s"
            warn(f"{self._destination.name}: {error}; trying again {limit}")
        return min(max(_backoff(attempt), asked), left)

    def _reject(self, place: str, reason: str) -> None:
        self.rejected += 1
        warn(f"{place}: rejected: {reason}")
