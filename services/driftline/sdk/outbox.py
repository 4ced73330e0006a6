"""A bounded buffer of encoded events, and the thread that sends them in order."""

import atexit
import multiprocessing.util
import os
import random
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from driftline.sdk.notices import Notices, logger
from driftline.sdk.transport import Receipt, Transport, UnavailableError

# A resent batch must fit among the event ids that the server remembers for one run.
_BATCH_EVENTS = 1000
_BATCH_BYTES = 1_000_000
# The sender looks for work this often, which spares the caller the cost of waking it.
_LINGER_S = 0.1
_FIRST_BACKOFF_S = 0.1
_MAX_BACKOFF_S = 5.0
_ATTEMPTS_WHEN_CLOSING = 3
_ATTEMPTS_FOR_A_SUSPECT_BATCH = 5

# Apart from the application's generator, whose seeded sequence must not depend on our retries.
_jitter = random.SystemRandom()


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
    ) -> None:
        self.name = name
        self.forks = 0
        """Goes up in a forked child."""
        self.abandoned = False
        """Nobody can add to it any more, so the sender may stop once it is empty."""
        self._connect = connect
        self._max_events = max_events
        self._max_bytes = max_bytes
        self._exit_timeout_s = exit_timeout_s
        self._wake_at = min(_BATCH_EVENTS, max_events // 2 + 1)
        self._closing = self._closed = False
        self._transport: Transport | None = None
        self._reset()
        self._start()

    def _reset(self) -> None:
        # Re-entrant, because a signal handler or a finaliser may report a turn.
        self.lock = threading.RLock()
        self._progress = threading.Condition(self.lock)
        self._wake = threading.Event()
        self._thread: threading.Thread | None = None
        self._notices = Notices()
        self._queue: deque[bytes] = deque()
        self._bytes = 0
        self._queued = 0
        self._in_flight = range(0)
        """The batch being sent, by position among all events queued."""
        self._sent = self._dropped = self._rejected = self._retries = self._lost_at_last_flush = 0
        self._last_error: str | None = None

    def put(self, event: bytes) -> None:
        """When full, the oldest events go: the latest are the ones that can still page."""
        with self.lock:
            if self._closed or len(event) > self._max_bytes:
                self.drop("the client is closed" if self._closed else "it is larger than max_buffer_bytes")
                return
            queue = self._queue
            queue.append(event)
            self._queued += 1
            self._bytes += len(event)
            while len(queue) > self._max_events or self._bytes > self._max_bytes:
                self._bytes -= len(queue.popleft())
                self.drop("the buffer is full")
            if self._thread is None:
                self._start()
            elif len(queue) == self._wake_at:
                self._wake.set()

    def drop(self, reason: str) -> None:
        with self.lock:
            self._dropped += 1
            self._notices.warn(reason, "driftline dropped a turn: %s (%d so far)", reason, self._dropped)

    def stats(self) -> Stats:
        with self.lock:
            pending = len(self._queue) + len(self._in_flight)
            return Stats(self._sent, pending, self._dropped, self._rejected, self._retries, self._last_error)

    def flush(self, timeout_s: float) -> bool:
        with self.lock:
            mark = self._queued
            self._wake.set()
            settled = self._progress.wait_for(lambda: self._oldest_pending() >= mark, timeout_s)
            before, self._lost_at_last_flush = self._lost_at_last_flush, self._dropped + self._rejected
            return settled and before == self._lost_at_last_flush

    def close(self, timeout_s: float | None = None) -> bool:
        if self._closed:
            return self.flush(0)
        timeout_s = self._exit_timeout_s if timeout_s is None else timeout_s
        deadline = time.monotonic() + timeout_s
        self._closing = True
        delivered = self.flush(timeout_s)
        self._give_up()
        if self._thread is not None:
            self._thread.join(max(0.0, deadline - time.monotonic()))
        return delivered

    def after_fork(self) -> None:
        """What was buffered is the parent's to send, and so is the connection."""
        # Kept alive: collecting a Kafka connection would unregister the parent's sockets from their poller.
        _inherited.append(self._transport)
        self._transport = None
        self.forks += 1
        self._reset()

    def _oldest_pending(self) -> int:
        return self._in_flight.start if self._in_flight else self._queued - len(self._queue)

    def _give_up(self) -> None:
        with self.lock:
            lost = len(self._queue) + len(self._in_flight)
            self._closed = True
            self._dropped += lost
            self._queue.clear()
            self._bytes, self._in_flight = 0, range(0)
            self._progress.notify_all()
            self._wake.set()
        if lost:
            reason = self._last_error or "no answer in time"
            logger.warning("driftline closed with %d events not confirmed by %s: %r", lost, self.name, reason)

    def _start(self) -> None:
        thread = threading.Thread(target=self._work, name="driftline-sender", daemon=True)
        _open.add(self)
        try:
            thread.start()
        except RuntimeError as error:
            self._notices.warn("thread", "driftline cannot start its sender: %s", error)
            return
        self._thread = thread
        if multiprocessing.parent_process() is not None:
            # A multiprocessing worker ends without running atexit handlers.
            multiprocessing.util.Finalize(None, _close_all, exitpriority=0)

    def _work(self) -> None:
        while not self._closed and not (self.abandoned and not self._queue):
            self._wake.wait(_LINGER_S)
            self._wake.clear()
            while batch := self._take():
                self._settle(self._deliver(batch))
        if self._transport is not None:
            with suppress(Exception):
                self._transport.close()
        _open.discard(self)

    def _take(self) -> list[bytes]:
        batch: list[bytes] = []
        with self.lock:
            first, room = self._oldest_pending(), _BATCH_BYTES
            while self._queue and len(batch) < _BATCH_EVENTS and (not batch or len(self._queue[0]) <= room):
                batch.append(self._queue.popleft())
                room -= len(batch[-1])
            self._bytes -= _BATCH_BYTES - room
            self._in_flight = range(first, first + len(batch))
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
                    return Receipt.refusal(len(batch), reason)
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
            self._progress.wait_for(lambda: self._closed, max(retry_after_s, _FIRST_BACKOFF_S / 2))
        self._wake.wait(max(0.0, start + backoff_s - time.monotonic()))
        self._wake.clear()

    def _settle(self, receipt: Receipt) -> None:
        with self.lock:
            if not self._in_flight:
                return  # Closing has counted it as dropped.
            rejected = len(receipt.rejections)
            self._sent += len(self._in_flight) - rejected
            self._rejected += rejected
            self._in_flight = range(0)
            if rejected:
                self._last_error = reason = receipt.reason[:500]
                self._notices.warn("rejected", "%s rejected %d events: %r", self.name, rejected, reason)
            self._progress.notify_all()


_open: set[Outbox] = set()
_inherited: list[Transport | None] = []


def _close_all() -> None:
    """All of them share the wait, so several clients do not add up their deadlines."""
    start = time.monotonic()
    for outbox in list(_open):
        outbox.close(max(0.0, start + outbox._exit_timeout_s - time.monotonic()))


def _after_fork() -> None:
    for outbox in _open:
        outbox.after_fork()


atexit.register(_close_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
