"""Empties every outbox as its process ends, and gives a forked child outboxes of its own."""

import atexit
import multiprocessing.util
import os
import signal
import time
from contextlib import suppress
from typing import Protocol


class Sender(Protocol):
    exit_timeout_s: float
    on_sigterm: bool

    def drain(self, timeout_s: float) -> bool: ...

    def close(self, timeout_s: float) -> bool: ...

    def after_fork(self) -> None: ...


_open: set[Sender] = set()


def register(sender: Sender) -> None:
    _open.add(sender)
    _hear_sigterm()
    if multiprocessing.parent_process() is not None:
        # A multiprocessing worker ends without running atexit handlers.
        multiprocessing.util.Finalize(None, _close_all, exitpriority=0)


def unregister(sender: Sender) -> None:
    _open.discard(sender)
    _hear_sigterm()


def _hear_sigterm() -> None:
    """Only in place of the default, which kills at once. The first process of a container ignores that."""
    wanted = os.getpid() != 1 and any(sender.on_sigterm for sender in list(_open))
    if signal.getsignal(signal.SIGTERM) in (signal.SIG_DFL, _drain_and_die):
        with suppress(ValueError):  # Only the main thread may.
            signal.signal(signal.SIGTERM, _drain_and_die if wanted else signal.SIG_DFL)


def _drain_and_die(number: int, _: object) -> None:
    # An application's handler may call the one that it replaced, and does not expect to die of that.
    if signal.getsignal(number) is not _drain_and_die:
        return
    signal.signal(number, signal.SIG_DFL)
    try:
        start = time.monotonic()
        for sender in list(_open):
            sender.drain(_time_left(sender, start))
    finally:
        signal.raise_signal(number)


def _close_all() -> None:
    start = time.monotonic()
    for sender in list(_open):
        sender.close(_time_left(sender, start))


def _time_left(sender: Sender, start: float) -> float:
    """All of them share the wait, so several clients do not add up their deadlines."""
    return max(0.0, start + sender.exit_timeout_s - time.monotonic())


def _after_fork() -> None:
    for sender in _open:
        sender.after_fork()
    _hear_sigterm()


atexit.register(_close_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
