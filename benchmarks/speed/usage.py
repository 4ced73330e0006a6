"""What a process costs: CPU time, peak memory and disk."""

import contextlib
import os
import subprocess
import threading
import time
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.speed.builds import BenchError, Build

TICK_S = 0.01
"""The system counts CPU time in these, and a trial at a tiny scale may take less than one."""

START_LINE = ContextVar[threading.Barrier | None]("start_line", default=None)
"""Trials that share one are metered at the same time, on one core."""

_SAMPLE_S = 0.02


@dataclass
class Usage:
    seconds: float = 0
    cpu_s: float = 0
    peak_mb: float = 0


def cpu_seconds(pid: int) -> float:
    """With that of its children, running or ended."""
    process = psutil.Process(pid)
    return sum(sum(each.cpu_times()[:4]) for each in (process, *process.children(recursive=True)))


def resident_mb(pid: int) -> float:
    return psutil.Process(pid).memory_info().rss / 1e6


def folder_bytes(directory: Path, pattern: str = "**/*") -> int:
    return sum(path.stat().st_size for path in directory.glob(pattern) if path.is_file())


@contextlib.contextmanager
def metered(pid: int) -> Iterator[Usage]:
    """What a running process uses during the block."""
    _line_up(pid)
    before = cpu_seconds(pid)
    with _watched(pid) as usage:
        yield usage
    usage.cpu_s = max(cpu_seconds(pid) - before, TICK_S)


def run_command(build: Build, *args: object) -> Usage:
    """Of one whole driftline command, start-up included."""
    command, env = build.command(*args), os.environ | build.env
    with (
        subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child,
        _watched(child.pid) as usage,
    ):
        _line_up(child.pid)
        errors = child.stderr.read() if child.stderr else b""
        _, status, used = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise BenchError(f"`{' '.join(command)}` exited with {child.returncode}:\n{errors.decode()[-3000:]}")
    usage.cpu_s = used.ru_utime + used.ru_stime
    return usage


def _line_up(pid: int) -> None:
    if (start_line := START_LINE.get()) is None:
        return
    for thread in psutil.Process(pid).threads():
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(thread.id, {max(os.sched_getaffinity(0))})
    # It is broken when the other trial has failed, which that one reports.
    with contextlib.suppress(threading.BrokenBarrierError):
        start_line.wait()


@contextlib.contextmanager
def _watched(pid: int) -> Iterator[Usage]:
    usage, over, began = Usage(), threading.Event(), time.perf_counter()

    # Sampled, because the peak that the system reports for a child starts at its parent's size.
    def sample() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            while not over.is_set():
                usage.peak_mb = max(usage.peak_mb, resident_mb(pid))
                over.wait(_SAMPLE_S)

    (sampler := threading.Thread(target=sample)).start()
    try:
        yield usage
    finally:
        usage.seconds = time.perf_counter() - began
        over.set()
        sampler.join()
