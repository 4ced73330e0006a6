"""Empties every outbox as its process ends, and gives a forked child outboxes of its own."""

import atexit
import multiprocessing.util
import os
import signal
import threading
import time
from contextlib import suppress
from typing import Protocol

_REPEAT_AFTER_S = 0.5


class Sender(Protocol):
    exit_timeout_s: float
    on_sigterm: bool

    def drain(self, timeout_s: float) -> bool: ...

    def close(self, timeout_s: float) -> bool: ...

    def after_fork(self) -> None: ...


class _Repeater:
    """Python misses a signal that comes just as its main thread blocks, as a pool's idle worker does.

    The pool would wait for that worker for ever, so in a worker a thread hears SIGTERM too, and repeats it.
    """

    def __init__(self) -> None:
        self._pipe: tuple[int, int] | None = None

    def start(self) -> None:
        on_main_thread = threading.current_thread() is threading.main_thread()
        ours = signal.getsignal(signal.SIGTERM) is _drain_and_die
        if self._pipe is not None or not (ours and on_main_thread and hasattr(signal, "pthread_kill")):
            return
        self._pipe = heard, told = os.pipe()
        os.set_blocking(told, False)
        if (other := signal.set_wakeup_fd(told, warn_on_full_buffer=False)) != -1:
            signal.set_wakeup_fd(other)
            return
        arguments = (heard, threading.get_ident())
        threading.Thread(target=self._repeat, args=arguments, name="driftline-sigterm", daemon=True).start()

    def forget(self) -> None:
        """In a forked child, whose signals must not reach its parent's thread."""
        if self._pipe is not None:
            if (other := signal.set_wakeup_fd(-1)) != self._pipe[1]:
                signal.set_wakeup_fd(other)
            for end in self._pipe:
                os.close(end)
            self._pipe = None

    def _repeat(self, heard: int, main_thread: int) -> None:
        with suppress(OSError):
            while numbers := os.read(heard, 64):
                if signal.SIGTERM in numbers:
                    time.sleep(_REPEAT_AFTER_S)
                    if signal.getsignal(signal.SIGTERM) is _drain_and_die:
                        signal.pthread_kill(main_thread, signal.SIGTERM)


_repeater = _Repeater()
_open: set[Sender] = set()
_forking = threading.local()


def register(sender: Sender) -> None:
    _open.add(sender)
    _hear_sigterm()
    if multiprocessing.parent_process() is not None:
        # A multiprocessing worker ends without running atexit handlers.
        multiprocessing.util.Finalize(None, _close_all, exitpriority=0)
        _repeater.start()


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


def _before_fork() -> None:
    """Python forgets a signal that reaches a child as it starts, and its pool would wait for ever."""
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})


def _restore_mask() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)


def _after_fork() -> None:
    try:
        _repeater.forget()
        for sender in _open:
            sender.after_fork()
        _hear_sigterm()
    finally:
        _restore_mask()


atexit.register(_close_all)
multiprocessing.util.register_after_fork(_repeater, _Repeater.start)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_restore_mask, after_in_child=_after_fork)
