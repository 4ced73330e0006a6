"""A bounded buffer of encoded events, and the thread that sends them in order."""

import random
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from driftline.sdk import lifetime
from driftline.sdk.losses import Losses
from driftline.sdk.notices import Notices, logger
from driftline.sdk.transport import Receipt, Transport, UnavailableError

# A resent batch must fit among the event ids that the server remembers for one run.
_BATCH_EVENTS = 1000
_BATCH_BYTES = 1_000_000
# The sender looks for work this often, which spares the caller the cost of waking it.
_LINGER_S = 0.1
# A full buffer holds its caller back only while the server has confirmed a batch this recently.
_ALIVE_S = 2.0
_FIRST_BACKOFF_S = 0.1
_MAX_BACKOFF_S = 5.0
_ATTEMPTS_WHEN_CLOSING = 3
# Of the wait on closing. The rest is for a notice of the loss, and for the last events.
_SHARE_FOR_THE_BACKLOG = 0.8
_LAST_EVENTS = 100
_ATTEMPTS_FOR_A_SUSPECT_BATCH = 5

# Apart from the application's generator, whose seeded sequence must not depend on our retries.
_jitter = random.SystemRandom()
# Kept alive after a fork: collecting a Kafka connection would unregister the parent's sockets.
_inherited: list[Transport | None] = []


@dataclass(frozen=True)
class Stats:
    """Counts of events in this process. The end of a run is an event too."""

    sent: int = 0
    """Confirmed as durable."""
    pending: int = 0
    dropped: int = 0
    """Given up here: the buffer was full, or the client closed first."""
    rejected: int = 0
    """Refused as invalid, too large or unauthorised."""
    retries: int = 0
    """Failed attempts to send a batch."""
    last_error: str | None = None


class Outbox:
    def __init__(
        self,
        name: str,
        connect: Callable[[], Transport],
        max_events: int,
        max_bytes: int,
        exit_timeout_s: float,
        on_sigterm: bool,
    ) -> None:
        self.name = name
        self.forks = 0
        """Goes up in a forked child."""
        self._connect = connect
        self._max_events = max_events
        self._max_bytes = max_bytes
        self.exit_timeout_s = exit_timeout_s
        self.on_sigterm = on_sigterm
        self._wake_at = min(_BATCH_EVENTS, max_events // 2 + 1)
        self._closing = self._closed = self._abandoned = False
        self._transport: Transport | None = None
        self._reset()
        lifetime.register(self)

    def _reset(self) -> None:
        # Re-entrant, because a signal handler or a finaliser may report a turn.
        self.lock = threading.RLock()
        self._progress = threading.Condition(self.lock)
        self._hurry = self._telling = False
        self._losses = Losses()
        self._alive_until = 0.0
        self._thread: threading.Thread | None = None
        self._notices = Notices()
        self._queue: deque[bytes] = deque()
        self._bytes = 0
        self._queued = 0
        self._in_flight = range(0)
        """The batch being sent, by position among all events queued."""
        self._sent = self._dropped = self._rejected = self._retries = self._lost_at_last_flush = 0
        self._last_error: str | None = None

    def make_room(self) -> None:
        """Lets the sender catch up with a burst. Call it before taking the lock."""
        if self._is_full() and threading.current_thread() is not self._thread:
            with self.lock:
                while self._is_full() and (left := self._alive_until - time.monotonic()) > 0:
                    self._progress.wait(left)

    def _is_full(self) -> bool:
        return len(self._queue) >= self._max_events or self._bytes >= self._max_bytes * 3 // 4

    def put(self, event: bytes) -> None:
        """When full, the oldest events go: the latest are the ones that can still page."""
        with self.lock:
            if self._closed or len(event) > self._max_bytes:
                self.drop(
                    "the client is closed" if self._closed else "it is larger than max_buffer_bytes", event
                )
                return
            queue = self._queue
            queue.append(bytes(memoryview(event)))  # Without the kilobytes that orjson leaves spare.
            self._queued += 1
            self._bytes += len(event)
            while len(queue) > self._max_events or self._bytes > self._max_bytes:
                self._drop_oldest("the buffer is full")
            if self._thread is None:
                self.start()
            elif len(queue) == self._wake_at:
                self._wake()

    def drop(self, reason: str, event: bytes) -> None:
        with self.lock:
            self._dropped += 1
            if not self._closed:
                self._losses.add(event)
                if self._thread is None:
                    self.start()
            self._notices.warn(reason, "driftline dropped a turn: %s (%d so far)", reason, self._dropped)

    def _drop_oldest(self, reason: str) -> None:
        self._bytes -= len(oldest := self._queue.popleft())
        self.drop(reason, oldest)

    def stats(self) -> Stats:
        with self.lock:
            pending = len(self._queue) + len(self._in_flight)
            return Stats(self._sent, pending, self._dropped, self._rejected, self._retries, self._last_error)

    def flush(self, timeout_s: float) -> bool:
        with self.lock:
            mark = self._queued
            self._wake()
            settled = self._progress.wait_for(
                lambda: self._oldest_pending() >= mark and not (self._losses or self._telling), timeout_s
            )
            before, self._lost_at_last_flush = self._lost_at_last_flush, self._dropped + self._rejected
            return settled and before == self._lost_at_last_flush

    def drain(self, timeout_s: float) -> bool:
        """A last flush, which gives up early on a server that is down."""
        self._closing = True
        deadline = time.monotonic() + timeout_s
        self._shed_backlog(timeout_s * _SHARE_FOR_THE_BACKLOG)
        delivered = self.flush(0 if self._closed else max(0.0, deadline - time.monotonic()))
        self._give_up()
        return delivered

    def _shed_backlog(self, after_s: float) -> None:
        """Drops what a slow server will not take in time, while it can still be told of the loss."""
        with self.lock:
            self._wake()
            self._progress.wait_for(lambda: len(self._queue) <= _LAST_EVENTS, after_s)
            while len(self._queue) > _LAST_EVENTS and time.monotonic() < self._alive_until:
                self._drop_oldest("the client closed before the server could take it")

    def close(self, timeout_s: float) -> bool:
        deadline = time.monotonic() + (0 if self._closed else timeout_s)
        delivered = self.drain(timeout_s)
        if self._thread is not None:
            self._thread.join(max(0.0, deadline - time.monotonic()))
        lifetime.unregister(self)
        return delivered

    def abandon(self) -> None:
        """Nobody can add to it any more, so the sender may stop once it is empty."""
        self._abandoned = True
        if self._thread is None:
            lifetime.unregister(self)

    def after_fork(self) -> None:
        """What was buffered is the parent's to send, and so is the connection."""
        _inherited.append(self._transport)
        self._transport = None
        self.forks += 1
        self._reset()

    def _wake(self) -> None:
        self._hurry = True
        self._progress.notify_all()

    def _rest(self, seconds: float) -> None:
        with self.lock:
            self._progress.wait_for(lambda: self._hurry or self._closed, seconds)
            self._hurry = False

    def _oldest_pending(self) -> int:
        return self._in_flight.start if self._in_flight else self._queued - len(self._queue)

    def _give_up(self) -> None:
        with self.lock:
            lost = len(self._queue) + len(self._in_flight)
            self._closed = True
            self._dropped += lost
            self._queue.clear()
            self._bytes, self._in_flight = 0, range(0)
            self._losses, self._telling = Losses(), False
            if lost:
                message = "driftline closed with %d events not confirmed by %s: %r"
                logger.warning(message, lost, self.name, self._last_error or "no answer in time")
            self._wake()

    def start(self) -> None:
        thread = threading.Thread(target=self._work, name="driftline-sender", daemon=True)
        lifetime.register(self)
        try:
            thread.start()
        except RuntimeError as error:
            self._notices.warn("thread", "driftline cannot start its sender: %s", error)
            return
        self._thread = thread

    def _work(self) -> None:
        while not self._closed and not (self._abandoned and not self._queue and not self._losses):
            self._rest(_LINGER_S)
            while self._losses or self._queue:
                self._tell_losses()
                if batch := self._take():
                    self._settle(batch, self._deliver(batch))
        if self._transport is not None:
            with suppress(Exception):
                self._transport.close()
        lifetime.unregister(self)

    def _tell_losses(self) -> None:
        with self.lock:
            notices = self._losses.take(_BATCH_EVENTS)
            self._telling = bool(notices)
        if notices:
            self._deliver(notices)
            with self.lock:
                self._telling = False
                self._progress.notify_all()

    def _take(self) -> list[bytes]:
        batch: list[bytes] = []
        with self.lock:
            first, room = self._oldest_pending(), _BATCH_BYTES
            while self._queue and len(batch) < _BATCH_EVENTS and (not batch or len(self._queue[0]) <= room):
                batch.append(self._queue.popleft())
                room -= len(batch[-1])
            self._bytes -= _BATCH_BYTES - room
            self._in_flight = range(first, first + len(batch))
            self._progress.notify_all()
        return batch

    def _deliver(self, batch: list[bytes]) -> Receipt:
        backoff, suspect_attempts, closing_attempts = _FIRST_BACKOFF_S, 0, 0
        while not self._closed:
            closing_attempts += self._closing
            try:
                self._transport = self._transport or self._connect()
                return self._transport.send(batch)
            except UnavailableError as error:
                reason, at_least = str(error), error.retry_after_s
            except Exception as error:
                reason, at_least = str(error) or type(error).__name__, 0.0
                suspect_attempts += 1
                if suspect_attempts == _ATTEMPTS_FOR_A_SUSPECT_BATCH:
                    return Receipt.refusal(len(batch), reason)._replace(unread=range(len(batch)))
            self._alive_until = 0.0
            self._retries += 1
            self._last_error = reason
            self._notices.warn("down", "driftline cannot reach %s and will retry: %r", self.name, reason)
            if closing_attempts == _ATTEMPTS_WHEN_CLOSING:
                self._give_up()
            self._pause(at_least, _FIRST_BACKOFF_S if self._closing else backoff * _jitter.uniform(0.5, 1))
            backoff = min(backoff * 2, _MAX_BACKOFF_S)
        return Receipt()

    def _pause(self, retry_after_s: float, backoff_s: float) -> None:
        """A flush cuts our own backoff short, but not the wait that the server asked for."""
        start = time.monotonic()
        with self.lock:
            self._progress.notify_all()
            self._progress.wait_for(lambda: self._closed, max(retry_after_s, _FIRST_BACKOFF_S / 2))
        self._rest(max(0.0, start + backoff_s - time.monotonic()))

    def _settle(self, batch: list[bytes], receipt: Receipt) -> None:
        with self.lock:
            if not self._in_flight:
                return  # Closing has counted it as dropped.
            rejected = len(receipt.rejections)
            self._sent += len(self._in_flight) - rejected
            self._rejected += rejected
            self._in_flight = range(0)
            self._alive_until = 0.0 if receipt.refused else time.monotonic() + _ALIVE_S
            if receipt.warnings:
                self._notices.warn("warned", "%s warns: %r", self.name, "; ".join(receipt.warnings)[:500])
            for index in receipt.unread:
                self._losses.add(batch[index])
            if rejected:
                self._last_error = reason = receipt.reason[:500]
                self._notices.warn("rejected", "%s rejected %d events: %r", self.name, rejected, reason)
            self._progress.notify_all()
