import httpx
import msgspec

from driftline.events.controls import PolicyChange
from driftline.events.policy import Policy
from driftline.log.base import Entry
from driftline.log.connect import open_log
from driftline.log.settings import KafkaSettings
from driftline.server.service import ServiceSettings, run_service
from tests.support import async_wait_until

CLINIC = {"systems": {"clinic": {"privacy": {"keep_text": False}}}}


async def logs_text(service, run_id="r"):
    turn = {"run_id": run_id, "agent": "a", "system": "clinic", "output": "a rash"}
    async with httpx.AsyncClient(trust_env=False) as http:
        (await http.post(f"{service.url}/v1/turns", json=turn)).raise_for_status()
    key = run_id.encode()
    records = [
        each
        async for batch in service.log.read("turns", service.log.partition_for(key), key=key)
        for each in batch
    ]
    return b"rash" in [each for each in records if each.mark is None][-1].value


async def test_restarts_that_forget_the_policy_keep_its_privacy_until_another_is_given(tmp_path, caplog):
    logged = []
    for document in (CLINIC, None, None, {"version": 1}, None):
        async with run_service(
            ServiceSettings(tmp_path, port=0, policy=Policy(document), embeddings="off")
        ) as service:
            logged.append(await logs_text(service, str(len(logged))))

            async def folded(log=service.log):
                return (await log.bounds("signals", 0))[1] == len(logged)

            await async_wait_until(folded)
    assert logged == [False, False, False, True, True]
    assert caplog.text.count("no --policy was given") == 2


async def test_a_gateway_with_no_policy_follows_the_processors(kafka, prefix, monkeypatch):
    monkeypatch.setattr("driftline.server.kept_privacy._POLL_S", 0.05)
    monkeypatch.setattr("driftline.audit.in_force._FRESH_S", 0)
    where = KafkaSettings(kafka, prefix)
    async with (
        run_service(ServiceSettings(where, frozenset({"gateway"}), 0)) as service,
        open_log(where) as log,
    ):
        assert await logs_text(service)
        change = PolicyChange(partition=0, offset=0, fold_version=1, policy=CLINIC)
        await log.append("policies", [Entry(None, msgspec.json.encode(change))], 0)

        async def hides():
            return not await logs_text(service)

        await async_wait_until(hides)
