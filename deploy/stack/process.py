"""A child process with a log file, a readiness check and a clean stop."""

import os
import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

import httpx

LOOPBACK = "127.0.0.1"
_handed_out: set[int] = set()

# Making a client takes longer than most requests. It keeps no connection, since servers come and go.
http = httpx.Client(
    timeout=60, trust_env=False, verify=False, limits=httpx.Limits(max_keepalive_connections=0)
)


class StartError(RuntimeError):
    """A process exited or did not become ready. The message ends with its log."""


def port_is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
    return True


def free_port() -> int:
    """A loopback port below the ephemeral range, so no outgoing connection takes it during a restart."""
    while True:
        port = random.SystemRandom().randrange(12_000, 32_000)
        if port not in _handed_out and port_is_free(port):
            _handed_out.add(port)
            return port


def answers(url: str) -> bool:
    try:
        return http.get(url, timeout=5).is_success
    except httpx.TransportError:
        return False


class Process:
    """Use as a context manager. It can be stopped and started again; the log is appended to."""

    def __init__(
        self,
        command: Sequence[str],
        log_path: Path,
        ready: Callable[[], bool],
        *,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        timeout: float = 120,
    ) -> None:
        self.command = list(command)
        self.log_path = log_path
        self.env = dict(env or {})
        self._ready = ready
        self._cwd = cwd
        self._timeout = timeout
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        assert self._child, "not started"
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    @property
    def returncode(self) -> int | None:
        return self._child.poll() if self._child else None

    @property
    def log(self) -> str:
        return self.log_path.read_text(errors="replace") if self.log_path.exists() else ""

    def start(self, *, wait: bool = True) -> Self:
        if not self.running:
            self.log_path.parent.mkdir(parents=True, exist_ok=True)
            with self.log_path.open("ab") as log:
                # Its own session keeps a terminal's Ctrl-C away, so that parts stop in order.
                self._child = subprocess.Popen(
                    self.command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=os.environ | self.env,
                    cwd=self._cwd,
                    start_new_session=True,
                )
        if wait:
            self.wait_ready()
        return self

    def wait_ready(self) -> None:
        deadline = time.monotonic() + self._timeout
        try:
            while not self._ready():
                if not self.running:
                    raise self._failure(f"exited with code {self.returncode}")
                if time.monotonic() > deadline:
                    raise self._failure(f"was not ready after {self._timeout:g} s")
                time.sleep(0.05)
        except BaseException:
            self.kill()
            raise

    def _failure(self, what: str) -> StartError:
        return StartError(f"{self.log_path.stem} {what}. The end of {self.log_path}:\n{self.log[-4000:]}")

    def signal(self, number: int) -> None:
        if self._child:
            self._child.send_signal(number)

    def wait(self, timeout: float = 60) -> int:
        assert self._child, "not started"
        return self._child.wait(timeout)

    def stop(self, timeout: float = 30) -> int | None:
        """SIGTERM, then SIGKILL if that is not enough. Returns the exit code."""
        if self.running:
            self.signal(signal.SIGTERM)
            self.signal(signal.SIGCONT)  # A frozen process cannot act on SIGTERM.
            try:
                self.wait(timeout)
            except subprocess.TimeoutExpired:
                self.kill()
        return self.returncode

    def kill(self) -> None:
        if self.running:
            self.signal(signal.SIGKILL)
            self.wait()

    def restart(self) -> Self:
        self.stop()
        return self.start()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()
