"""These files run in the frameworks' environments, started by ../test_frameworks.py."""

import os
import runpy
import time
from pathlib import Path

import httpx
import pytest

from driftline import Client, ResonanceCorridor
from tests.sdk.receiver import Receiver

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"


class Published:
    """Makes corridors, and shows what they sent over HTTP."""

    def __init__(self, receiver, client):
        self._receiver, self._client = receiver, client

    def corridor(self, *args, **settings):
        return ResonanceCorridor(*args, client=self._client, **settings)

    @property
    def turns(self):
        assert self._client.flush()
        return self._receiver.turns

    @property
    def ended(self):
        assert self._client.flush()
        return self._receiver.ended

    @property
    def outline(self):
        """Each turn's agent, tool, whether that failed, and tokens."""
        tools = [(turn, turn.get("tool", {})) for turn in self.turns]
        return [(turn["agent"], tool.get("name"), "error" in tool, total(turn)) for turn, tool in tools]

    @property
    def endings(self):
        assert self._client.flush()
        return [(each["how"], each.get("error")) for each in self._receiver.told("ending")]

    @property
    def calls(self):
        """Each start and end of a tool call, in order."""
        assert self._client.flush()
        calls = [event for event in self._receiver.events if "tool" in event]
        return [("start" if "call_started" in each else "end", each["tool"]["name"]) for each in calls]

    def stop(self, watch):
        """As an operator does. Returns once the client has heard."""
        self._receiver.halts[watch.id] = "Too costly."
        while self._client.halt_of(watch.id, fresh=True) is None:
            time.sleep(0.01)


def total(turn):
    return turn["tokens"]["input"] + turn["tokens"]["output"] if "tokens" in turn else None


@pytest.fixture
def published():
    with Receiver() as receiver, Client(receiver.url, obey_halts=True) as client:
        yield Published(receiver, client)


@pytest.fixture
def broken_fold(monkeypatch):
    def fail(*_):
        raise ZeroDivisionError

    monkeypatch.setattr("driftline.sdk.watch.Fold.turn", fail)


@pytest.fixture
def run_example(monkeypatch, capsys):
    """Runs an example against a real server. Gives what it printed, and its run's summary there."""
    url = os.environ["DRIFTLINE_TEST_SERVER"]
    monkeypatch.setenv("DRIFTLINE_URL", url)

    def run(name):
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        printed = capsys.readouterr().out
        run_id = printed.split("halted run ")[1].split(":")[0]
        deadline = time.monotonic() + 60
        while not (summary := httpx.get(f"{url}/v1/runs/{run_id}", trust_env=False).json()).get("final"):
            assert time.monotonic() < deadline, summary
            time.sleep(0.05)
        return printed, summary

    return run
