"""One suite for both runtimes."""

import base64
import json
import uuid

import pytest

from driftline.log.base import Entry
from tests.support import wait_until
from tests.support.command import invoke, json_lines
from tests.support.harness import Where, post, summary_when, write_turns
from tests.support.runs import drifting, steady

POLICY = {
    "systems": {
        "impatient": {"lifecycle": {"reorder_window_s": 0.2}},
        "hasty": {"hang": {"after_s": 0.2}},
        "patient": {"lifecycle": {"reorder_window_s": 3000}},
        "idling": {"lifecycle": {"idle_after_s": 1, "hold_findings_s": 0}},
        "ending": {"lifecycle": {"hold_findings_s": 0}},
        "expiring": {"lifecycle": {"idle_after_s": 0.3, "hold_findings_s": 0, "expire_after_s": 0.5}},
    }
}


def new_log(request, tmp_path_factory):
    if request.param == "embedded":
        return Where(tmp_path_factory.mktemp("data"))
    return Where.on_kafka(request.getfixturevalue("kafka"), f"test-{uuid.uuid4().hex}")


@pytest.fixture(scope="module", params=["embedded", "kafka"])
def where(request, tmp_path_factory):
    return new_log(request, tmp_path_factory)


@pytest.fixture(params=["embedded", "kafka"])
def own_log(request, tmp_path_factory):
    return new_log(request, tmp_path_factory)


@pytest.fixture(scope="module")
def server(where, tmp_path_factory):
    """No test stops it. Whatever the tests did, the replay must equal what was published."""
    policy = tmp_path_factory.mktemp("policy") / "policy.yaml"
    policy.write_text(json.dumps(POLICY))
    with where.serve("--policy", policy) as running:
        yield running
    (report,) = json_lines(where.audit("--verify", "--format", "json"))
    assert report["verified"]


def open_findings(server, system):
    return server.metric("driftline_open_findings", system=system, kind="closure", severity="critical")


def test_a_drifting_run_has_its_finding_while_it_is_still_open(server, where):
    post(server, drifting("drift/1", 14, system="drift") + steady("calm", system="drift"))
    (finding,) = summary_when(server, "drift/1", turns=14, status="alerting", final=False)["findings"]
    assert (finding["kind"], finding["severity"], finding["turn"]) == ("closure", "critical", 13)
    assert summary_when(server, "calm", turns=20)["status"] == "ok"
    assert where.published("findings", "drift/1") == [finding]
    assert [row["turn"] for row in where.published("signals", "drift/1")] == list(range(1, 15))
    assert open_findings(server, "drift") == 1


def test_duplicates_and_disorder_give_the_result_of_a_file(server, tmp_path):
    turns = drifting("shuffled", system="patient")
    sent = turns[10:] + turns[:10] + turns[5:8]
    post(server, sent)
    live = summary_when(server, "shuffled", turns=20, duplicates=3, closure_turn=13, gaps=0)
    assert json_lines(invoke("audit", write_turns(tmp_path / "sent", sent), "--format", "json")) == [live]
    assert server.metric("driftline_turns_total", system="patient") == 20


def test_a_missing_turn_is_a_gap_until_it_comes(server):
    turns = steady("gappy", 5, system="impatient")
    post(server, turns[:1] + turns[2:])
    summary_when(server, "gappy", turns=4, gaps=1, late=0, status="unmeasured")
    post(server, [turns[1]])
    summary_when(server, "gappy", turns=5, gaps=0, late=1, status="ok")


def test_a_turn_of_another_system_is_a_dead_letter_and_the_run_goes_on(server, where):
    turns = steady("claimed", 2)
    post(server, [turns[0], {**turns[1], "system": "intruder"}, turns[1]])
    summary_when(server, "claimed", turns=2, duplicates=0, status="unmeasured")
    (letter,) = [each for each in where.published("dead-letters") if each["key"] == "claimed"]
    assert letter["reason"] == "system_mismatch"
    assert json.loads(base64.b64decode(letter["value_base64"]))["system"] == "intruder"
    assert server.metric("driftline_dead_letters_total", reason="system_mismatch") == 1


def test_an_idle_run_resolves_and_carries_on_when_it_resumes(server, where):
    turns = drifting("idler", system="idling")
    post(server, turns[:14])
    wait_until(lambda: where.latest().get("idler", {}).get("log", {}).get("phase") == "idle")
    assert open_findings(server, "idling") == 0
    post(server, turns[14:])
    assert len(summary_when(server, "idler", turns=20, gaps=0, closure_turn=13)["findings"]) == 1


def test_an_ended_run_resolves_but_not_before_its_finding_could_page(server, where):
    for system in ("ending", "held"):
        turns = drifting(system, system=system)
        post(server, [*turns[:-1], {**turns[-1], "final": True}])
        summary_when(server, system, final=True, closure_turn=13)
    wait_until(lambda: where.latest()["ending"]["log"]["open_findings"] == [])
    assert (open_findings(server, "ending"), open_findings(server, "held")) == (0, 1)


def test_an_expired_run_keeps_its_summary_and_its_id_starts_afresh(server, where):
    post(server, steady("brief", 3, system="expiring"))
    wait_until(lambda: any(event.get("control") == "expire" for event in where.published("turns", "brief")))
    summary_when(server, "brief", turns=3)
    post(server, steady("brief", 2, system="expiring"))
    summary_when(server, "brief", turns=2, duplicates=0)
    assert [run["turns"] for run in json_lines(where.audit("--run", "brief", "--format", "json"))] == [3, 2]


def test_a_hang_is_found_with_no_further_input_and_goes_with_the_answer(server):
    turn = {"run_id": "hung", "system": "hasty", "agent": "ops", "tool": {"name": "export", "id": "c1"}}
    post(server, [turn | {"call_started": True}])
    (finding,) = summary_when(server, "hung", status="alerting")["findings"]
    assert (finding["kind"], server.metric("driftline_open_findings", system="hasty")) == ("hang", 1)
    post(server, [turn | {"tool": turn["tool"] | {"arguments": {}, "result": "done"}}])
    summary_when(server, "hung", status="ok", turns=1)


def test_a_backfilled_run_is_analysed_and_never_pages(server):
    post(server, drifting("old", system="history", backfill=True))
    summary_when(server, "old", closure_turn=13, turns=20)
    assert open_findings(server, "history") == 0


def test_a_kill_loses_nothing_and_bad_records_after_a_drain_are_dead_letters(own_log):
    turns = drifting("survivor", 400, system="killed")
    bad = [b"\xff\xfe not json", b"", None, b'{"run_id":"bad"}', b"[" * 5000]
    good = [json.dumps(turn).encode() for turn in steady("bad", 2)]
    with own_log.serve() as server:
        post(server, turns[:20])
        summary_when(server, "survivor", turns=20)
        post(server, turns[20:300])
        server.kill()
        server.start()
        assert open_findings(server, "killed") == 1
        post(server, turns[300:])
        assert len(summary_when(server, "survivor", turns=400, duplicates=0, gaps=0)["findings"]) == 1

        assert server.stop() == 0
        own_log.append("turns", [Entry(b"bad", value) for value in [good[0], *bad, good[1]]])
        server.start()
        summary_when(server, "bad", turns=2)
        assert "NaN" not in server.get("/metrics").text
    letters = own_log.published("dead-letters")
    assert [base64.b64decode(each["value_base64"]) for each in letters] == [value or b"" for value in bad]
    assert [each["reason"] for each in letters] == ["not_json"] * 3 + ["invalid_turn", "not_json"]
    (report,) = json_lines(own_log.audit("--verify", "--format", "json"))
    assert (report["verified"], report["turns"]) == (True, 402)


def test_the_replay_of_a_run_equals_what_was_published(server, where):
    post(server, drifting("replayed"))
    live = summary_when(server, "replayed", turns=20)
    assert json_lines(where.audit("--run", "replayed", "--format", "json")) == [live]
