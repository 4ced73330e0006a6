"""Learns in the background which of a client's runs an operator has halted."""

import asyncio
import os
import threading
import time
from collections import OrderedDict
from dataclasses import dataclass
from urllib.parse import quote

from driftline.sdk.http import Endpoint, open_http
from driftline.sdk.notices import Notices

# The longest that a step waits for a fresh answer. After a slower one, none waits until one is quick.
PATIENCE_S = 0.1

_POLL_S = 0.25
_BETWEEN_POLLS_S = 0.01
_RETRY_S = 2.0
_TIMEOUT_S = 5.0
_FORGET_S = 3600.0
_MAX_RUNS = 10_000


@dataclass
class _Gate:
    wanted_at: float
    asked_at: float = 0.0
    """When the latest request that is now over began."""
    reason: str | None = None


class Gates:
    """A gate that cannot be read is open."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._notices = Notices()
        self._closed = False
        self._reset()

    def _reset(self) -> None:
        self._process = os.getpid()
        self._changed = threading.Condition()
        self._gates = OrderedDict[str, _Gate]()
        """The one that was asked longest ago comes first."""
        self._awaited: dict[str, None] = {}
        self._polling = self._prompt = False

    def reason(self, run_id: str, *, fresh: bool = False) -> str | None:
        """Why the run is halted, as last heard. `fresh` asks again, unless that would stall an event loop."""
        if self._process != os.getpid():
            self._reset()
        with self._changed:
            now = time.monotonic()
            if (gate := self._gates.get(run_id)) is None:
                gate = self._gates[run_id] = _Gate(now)
                if len(self._gates) > _MAX_RUNS:
                    self._gates.popitem(last=False)
                self._gates.move_to_end(run_id, last=False)
                self._start()
            gate.wanted_at = now
            if fresh and self._prompt and self._polling and not _in_event_loop():
                self._awaited[run_id] = None
                self._changed.notify_all()
                if not self._changed.wait_for(lambda: gate.asked_at >= now, PATIENCE_S):
                    self._prompt = False
            return gate.reason

    def forget(self, run_id: str) -> None:
        if self._process == os.getpid():
            with self._changed:
                self._gates.pop(run_id, None)

    def close(self) -> None:
        self._closed = True

    def _start(self) -> None:
        self._changed.notify_all()
        if not (self._polling or self._closed):
            try:
                threading.Thread(target=self._work, name="driftline-gates", daemon=True).start()
                self._polling = True
            except RuntimeError as error:
                self._notices.warn("thread", "driftline cannot ask for halts: %s", error)

    def _work(self) -> None:
        with open_http(self._endpoint) as http:
            while run_id := self._next():
                started, reason, failure = time.monotonic(), None, None
                try:
                    # A dot is escaped too, or the ids . and .. would be read as a path.
                    url = self._endpoint.route(f"/v1/gates/{quote(run_id, safe='').replace('.', '%2E')}")
                    answer = http.get(url, timeout=_TIMEOUT_S)
                    if not answer.is_success:
                        failure = f"HTTP {answer.status_code}"
                    elif (body := answer.json())["gate"] == "YIELD":
                        reason = str(body["reason"])
                except Exception as error:
                    failure = type(error).__name__
                with self._changed:
                    self._prompt = failure is None and time.monotonic() - started < PATIENCE_S
                    if gate := self._gates.get(run_id):
                        gate.asked_at, gate.reason = started, gate.reason if failure else reason
                        self._gates.move_to_end(run_id)
                    self._changed.notify_all()
                if failure:
                    message = "driftline cannot ask %s for halts, so its runs go on: %s"
                    self._notices.warn("down", message, self._endpoint.name, failure)
                    time.sleep(_RETRY_S)

    def _next(self) -> str | None:
        """None when there is nothing left to ask."""
        with self._changed:
            self._changed.wait_for(lambda: self._awaited, _BETWEEN_POLLS_S)
            while self._gates and not self._closed:
                if self._awaited:
                    del self._awaited[run_id := next(iter(self._awaited))]
                    return run_id
                (run_id, gate), now = next(iter(self._gates.items())), time.monotonic()
                if gate.wanted_at + _FORGET_S < now or not run_id:
                    del self._gates[run_id]
                elif gate.asked_at + _POLL_S <= now:
                    return run_id
                else:
                    self._changed.wait(gate.asked_at + _POLL_S - now)
            self._polling = False
            return None


def _in_event_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False
