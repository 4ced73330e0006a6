"""Privacy that only a turn's run can tell, with several gateways on either log."""

import json

import pytest

from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from driftline.exporter.collector import Exporter
from driftline.gateway import run_privacy
from driftline.gateway.batch import BatchWriter, PendingWrites
from driftline.gateway.intake import prepare
from driftline.log.base import Entry, LogUnavailableError
from driftline.log.connect import open_log
from driftline.log.settings import KafkaSettings

CLINIC = {"systems": {"clinic": {"privacy": {"keep_text": False}}, "shop": {}}}
EMAILS = {"privacy": {"redact": ["emails"]}}
ANA = "ana@example.org"
both_logs = pytest.mark.parametrize(
    "log", ["embedded", pytest.param("kafka", marks=pytest.mark.slow)], indirect=True
)


@pytest.fixture
async def log(request, tmp_path, prefix):
    on_kafka = getattr(request, "param", None) == "kafka"
    where = KafkaSettings(request.getfixturevalue("kafka"), prefix) if on_kafka else tmp_path
    async with open_log(where, create_topics=True) as log:
        yield log


@pytest.fixture
def gateway(log, monkeypatch):
    """Starts another gateway on the log, which knows nothing of the others."""
    monkeypatch.setattr(run_privacy, "_PATIENCE_S", 60)

    def start(document):
        policy = Policy(document)
        writer = BatchWriter(log, Exporter(policy))

        async def post(*events):
            batch = PendingWrites(policy)
            for event in events:
                batch.add({"run_id": "r", "agent": "a", "output": "a rash", **event})
            await writer.write(batch, "turns")

        return post

    return start


async def logged(log, run_id="r"):
    key = run_id.encode()
    return [
        json.loads(each.value)
        async for batch in log.read("turns", log.partition_for(key), key=key)
        for each in batch
    ]


async def outputs(log, run_id="r"):
    return [turn.get("output") for turn in await logged(log, run_id)]


def span(service, **fields):
    return {"system": service, "span": {"end_ns": 1, **fields}}


@both_logs
async def test_a_turn_that_names_no_system_is_as_private_as_its_run_at_any_gateway(gateway, log):
    first, second = gateway(CLINIC), gateway(CLINIC)
    await second({"run_id": "open"})
    await first({"system": "clinic"}, {})
    await second({}, {"run_id": "open"})
    turns = await logged(log)
    assert [turn.get("output") for turn in turns] == [None] * 3
    assert turns[0]["reading"] == turns[1]["reading"] == turns[2]["reading"]
    assert await outputs(log, "open") == ["a rash"] * 2


async def test_a_run_older_than_the_recent_turns_is_known_by_its_summary(gateway, log):
    await log.append("runs", [Entry(b"r", b'{"system": "clinic"}')])
    await gateway(CLINIC)({})
    assert await outputs(log) == [None]


async def test_a_log_that_cannot_be_asked_means_the_strictest(gateway, log, monkeypatch, caplog):
    async def refuse(*_):
        raise LogUnavailableError("not authorised")

    monkeypatch.setattr(log, "offset_at", refuse)
    await gateway(CLINIC)({}, {"system": "shop"})
    assert await outputs(log) == [None, "a rash"]
    assert "not authorised" in caplog.text


async def test_spans_of_other_services_in_a_private_trace(gateway, log):
    await gateway(CLINIC)(span("billing"))
    await gateway(CLINIC)(span("shop"), span("clinic"))
    await gateway(CLINIC)(span("shop"), span("billing", rooted=True))
    assert await outputs(log) == [None] * 5


async def test_a_trace_that_is_known_not_to_be_private_keeps_its_text(gateway, log):
    await gateway(CLINIC)(span("shop"), span("billing", rooted=True) | {"run_id": "own"})
    assert await outputs(log) == await outputs(log, "own") == ["a rash"]


async def test_a_turn_that_names_no_system_joins_its_run_under_the_redacted_id(gateway, log):
    policy = {"systems": {"clinic": EMAILS}}
    await gateway(policy)({"run_id": ANA, "system": "clinic"})
    await gateway(policy)({"run_id": ANA, "output": f"Ask {ANA}"})
    redacted = prepare(validate_turn({"run_id": ANA, "agent": "a"}), Policy(EMAILS)).key.decode()
    assert await outputs(log, redacted) == ["a rash", "Ask [email]"]


@both_logs
async def test_turning_redaction_on_splits_no_live_run(gateway, log):
    await gateway({})({"run_id": ANA})
    await gateway(EMAILS)({"run_id": ANA, "output": ANA, "final": True}, {"run_id": f"b{ANA}"})
    await gateway(EMAILS)({"run_id": ANA})
    assert await outputs(log, ANA) == ["a rash", "[email]"]
    assert await outputs(log, f"b{ANA}") == []
