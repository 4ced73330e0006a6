import asyncio
import time

import httpx
import pytest

from driftline.audit.doctor.checks import diagnose
from driftline.audit.doctor.facts import Coverage, DeadLetters, Facts, Progress
from driftline.audit.doctor.from_log import examine_log
from driftline.events.policy import Policy
from driftline.gateway.intake import prepare
from driftline.log.admin import find_topics
from driftline.log.connect import open_log
from driftline.log.settings import KafkaSettings
from tests.formats.samples import lines, otlp, save, steps, turns
from tests.support import Service, free_port, wait_until
from tests.support.command import invoke, json_lines
from tests.support.files import read_turns


def doctor(*arguments):
    done = invoke("doctor", *arguments, "--format", "json")
    checks = json_lines(done.stdout)
    assert done.error is None
    assert done.exit_code == any(check["level"] == "fail" for check in checks), done.stderr
    assert all(check["fix"] for check in checks if check["level"] != "ok")
    return checks


def said(checks, level, name):
    return " | ".join(
        f"{c['message']} {c['fix']}" for c in checks if (c["level"], c["name"]) == (level, name)
    )


def post(server, events):
    httpx.post(f"{server.url}/v1/turns", content=lines(events), trust_env=False).raise_for_status()


def test_an_embedded_server_from_healthy_to_stopped(tmp_path):
    data, policy = tmp_path / "log", save(tmp_path / "policy.yaml", "systems:\n  checkuot:\n")
    other = save(tmp_path / "other.yaml", "max_evidence: 2\n")
    with Service("serve", "--data", data, "--policy", policy) as server:
        post(server, [turn | {"system": "checkout"} for turn in turns(3)])
        checks = doctor("--data", data, "--policy", policy)
        assert [check for check in checks if check["level"] == "fail"] == []
        assert "valid and in force" in said(checks, "ok", "policy")
        assert "did you mean 'checkout'?" in said(checks, "warn", "policy")

        blind = {"run_id": "b", "agent": "a", "system": "blind", "content": "truncated"}
        prose = {"run_id": "p", "agent": "a", "system": "prose", "output": "Hello"}
        bare = {"run_id": "c", "agent": "a", "system": "bare", "belief": {"confidence": 0.5}}
        post(server, [blind, prose, {"run_id": "no agent"}, bare])
        wait_until(lambda: server.metric("driftline_turns_total", system="bare"))
        for target in (("--data", data), ("--url", server.url)):
            checks = doctor(*target, "--policy", other)
            assert "running" in said(checks, "ok", "processor")
            assert "not the policy in force" in said(checks, "fail", "policy")
            assert "1 invalid_turn" in said(checks, "fail", "dead letters")
            assert "blind: only 0 of 1" in said(checks, "fail", "coverage")
            warnings = said(checks, "warn", "coverage")
            assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in warnings
            assert "prose: no turn has a confidence" in warnings
            assert "bare: no turn has evidence" in warnings
            assert "checkout" not in warnings

    before = (data / "log.sqlite").read_bytes()
    done = invoke("doctor", "--data", data)
    assert done.returncode == 1
    assert f"fix: start `driftline serve --data {data}`" in done.stdout
    assert (data / "log.sqlite").read_bytes() == before


async def test_coverage_counts_turns_and_not_the_spans_around_them(tmp_path):
    spans = steps(2)
    trace, step_id, parent, start, end, attributes = spans[1]
    wrapper = (trace, "f" * 16, parent, start - 1, end + 1, {"gen_ai.operation.name": "generate_content"})
    spans[1:2] = [wrapper, (trace, step_id, "f" * 16, start, end, attributes)]
    arrivals = read_turns(save(tmp_path / "spans.json", otlp(spans)), lambda _: None)
    async with open_log(tmp_path / "log") as log:
        await log.append("turns", [prepare(arrival, Policy()) for arrival in arrivals])
    assert (await examine_log(tmp_path / "log")).systems == {"shop": Coverage(turns=2, readable=2)}


def test_kafka_from_no_topics_to_a_running_processor(kafka, prefix, tmp_path):
    where, settings = ("--kafka", kafka, "--topic-prefix", prefix), KafkaSettings(kafka, prefix)
    assert "driftline topics apply" in said(doctor(*where), "fail", "topics")
    assert not any(report.partitions for report in asyncio.run(find_topics(settings)))

    asyncio.run(find_topics(settings, create=True, partitions=2))
    assert invoke("send", "-", *where, input=lines(turns(3))).returncode == 0
    assert asyncio.run(examine_log(settings)).progress.backlog == 3
    assert "none is running" in said(doctor(*where), "fail", "processor")

    policy = save(tmp_path / "policy.yaml", "privacy: {redact: [emails]}\n")
    with Service("processor", *where, "--policy", policy):
        wait_until(lambda: asyncio.run(examine_log(settings)).progress.backlog == 0)
        assert {check["level"] for check in doctor(*where, "--policy", policy)} == {"ok"}

    # With no --policy, send redacts as the processors' policy says.
    turn = {"run_id": "mail", "agent": "a", "output": "Write to kim@example.com today"}
    assert invoke("send", "-", *where, input=lines([turn])).returncode == 0

    async def logged():
        async with open_log(settings) as log:
            batches = log.read("turns", log.partition_for(b"mail"), key=b"mail")
            return [record.value async for batch in batches for record in batch]

    (value,) = asyncio.run(logged())
    assert b"Write to" in value
    assert b"kim@example.com" not in value


@pytest.mark.parametrize(("flag", "name"), [("--kafka", "broker"), ("--url", "server")])
def test_an_unreachable_address_fails_and_the_policy_is_still_checked(flag, name, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    checks = doctor(flag, address, "--policy", save(tmp_path / "p.yaml", "closure_rul: streak\n"))
    assert address in said(checks, "fail", name)
    assert "p.yaml:1: closure_rul" in said(checks, "fail", "policy")


@pytest.mark.parametrize(
    ("facts", "name", "level"),
    [
        (Facts(progress=Progress(True, 9000, 300)), "processor", "fail"),
        (Facts(progress=Progress(True, 9000, 1)), "processor", "ok"),
        (Facts(policies={"aaaa", "bbbb"}), "policy", "fail"),
        (Facts(dead_letters={"not_json": DeadLetters(3, time.time() - 86_400)}), "dead letters", "warn"),
        (Facts(systems={}), "coverage", "warn"),
        (Facts(systems={"s": Coverage(10, 10, 10, evidence=None)}), "coverage", "ok"),
    ],
)
def test_levels(facts, name, level):
    assert [check.level for check in diagnose(facts, None) if check.name == name] == [level]
