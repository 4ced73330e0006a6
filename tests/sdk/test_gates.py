"""A halt from outside."""

import httpx
import pytest

from driftline import Client, ResonanceCorridor, RunHalted
from driftline.sdk import gates
from tests.support import wait_until


@pytest.fixture
def patient(monkeypatch):
    """A step that waited for a server which does not answer would now outlast the test."""
    monkeypatch.setattr(gates, "PATIENCE_S", 3600)


@pytest.mark.parametrize("run_id", ["job/7?a=%2F#é", ".."])
def test_the_next_step_obeys_the_real_server_if_the_client_opted_in(server, patient, run_id):
    with Client(server.url, obey_halts=True) as client, Client(server.url) as heedless:
        run, watch = client.run(run_id), ResonanceCorridor(client=client).watch(run_id)
        wait_until(lambda: client._gates._prompt)
        assert watch.turn("a").route == "continue"
        halt = {"run_id": run_id, "reason": "Too costly."}
        httpx.post(f"{server.url}/v1/halts", json=halt, trust_env=False).raise_for_status()
        with pytest.raises(RunHalted, match="Too costly"):
            run.check()
        decision = watch.turn("a")
        assert (decision.route, decision.causes) == ("halt", ("operator",))
        heedless.run(run_id).check()
        client.run("another").check()


def test_no_step_waits_for_a_server_that_is_dead_or_hung(receiver, refusing_address, patient):
    receiver.open.clear()
    for url in (receiver.url, f"http://{refusing_address}"):
        with Client(url, obey_halts=True) as client:
            client.run().check()
            assert not ResonanceCorridor(client=client).watch().halted


def test_a_server_that_hangs_later_costs_one_wait(receiver, monkeypatch):
    with Client(receiver.url, obey_halts=True) as client:
        run = client.run("r")
        wait_until(lambda: client._gates._prompt)
        receiver.open.clear()
        run.check()
        monkeypatch.setattr(gates, "PATIENCE_S", 3600)
        run.check()
        receiver.halts["r"] = "Too costly."
        receiver.open.set()
        assert wait_until(lambda: client.halt_of("r")) == "Too costly."


def test_nothing_is_asked_once_the_runs_have_ended(receiver):
    with Client(receiver.url, obey_halts=True) as client:
        with client.run(), ResonanceCorridor(client=client).watch() as watch:
            watch.turn("a")
        assert not watch.halted
        wait_until(lambda: not client._gates._polling)
