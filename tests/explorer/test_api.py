import json

import httpx
import pytest

from driftline.explorer.experiments import MAX_EXPERIMENTS
from tests.explorer.runs import HOSTILE, ODD_IDS, ended, rising, send, steady, summary_path
from tests.support import Service, run_cli, wait_until
from tests.support.command import invoke


def start(server, **experiment):
    return httpx.post(f"{server.url}/v1/explorer/lab", json=experiment, trust_env=False)


def test_a_summary_is_what_the_audit_prints(server):
    audited = run_cli(
        "audit",
        "-",
        "--format",
        "json",
        input=json.dumps(ended(rising("drift", experiment="cache", condition="raw"))),
    )
    assert server.get("/v1/runs/drift").json() == json.loads(audited.stdout)
    assert server.get("/v1/runs?experiment=cache&condition=raw").json()["runs"] == [
        json.loads(audited.stdout)
    ]


@pytest.mark.parametrize("run_id", [*ODD_IDS, HOSTILE])
def test_any_id_can_be_asked_for(server, run_id):
    assert server.get(summary_path(run_id)).json()["run_id"] == run_id


def test_a_slash_may_be_left_bare(server):
    assert server.get("/v1/runs/résumé/turns/2").json()["run_id"] == "résumé/turns/2"


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/v1/runs/nobody", 404, "there is no run 'nobody'"),
        ("/v1/runs/%ff", 404, "there is no run"),
        ("/v1/runs?limit=1001", 400, "limit"),
        ("/v1/runs?offset=-1", 400, "offset"),
        ("/v1/runs?status=fine", 400, "status"),
        ("/v1/runs?kind=lop", 400, "`kind` is one of"),
        ("/v1/runs?tag=v2", 400, "KEY:VALUE"),
        ("/v1/runs?sistem=a", 400, "sistem"),
        ("/v1/explorer/turn?id=drift&turn=99", 404, "no turn 99"),
        (f"/v1/explorer/turn?id=drift&turn={10**30}", 400, "turn"),
    ],
)
def test_a_refusal_is_json_and_names_its_cause(server, path, status, words):
    answer = server.get(path)
    assert answer.status_code == status
    assert words in answer.json()["error"]


def test_the_page_is_locked_down_and_only_its_own_files_are_served(server):
    policy = server.get("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    script = server.get("/static/js/app.js")
    assert script.headers["Content-Type"] == "text/javascript"
    assert server.get("/static/js/app.js", {"If-None-Match": script.headers["ETag"]}).status_code == 304
    assert server.get("/static/%2E%2E/routes.py").status_code == 404


@pytest.mark.parametrize(
    "experiment",
    [
        {"script": "../scripts/ring.yaml"},
        {"script": "ring", "agents": 10**6},
        {"script": "ring", "turns_per_second": 0},
        {},
    ],
)
def test_the_lab_runs_only_shipped_scripts_within_bounds(server, experiment):
    assert start(server, **experiment).status_code == 400


def test_another_sites_form_cannot_start_an_experiment(server):
    headers = {"Content-Type": "text/plain"}
    answer = httpx.post(
        f"{server.url}/v1/explorer/lab", content='{"script":"ring"}', headers=headers, trust_env=False
    )
    assert answer.status_code == 415


def test_an_experiment_pages_only_as_a_drill_and_few_run_at_once(tmp_path):
    with Service("serve", "--data", tmp_path) as server:

        def finding_of(**experiment):
            started = start(
                server, script="chain-gain-0.08", condition="raw", turns_per_second=100, **experiment
            )
            path = summary_path(started.json()["raw"])
            wait_until(lambda: server.get(path).json().get("final"))
            return server.get(path).json()["findings"][0]

        assert finding_of()["backfill"]
        assert server.metric("driftline_open_findings", system="lab") == 0
        assert not finding_of(page=True)["backfill"]
        wait_until(lambda: server.metric("driftline_open_findings", system="lab") == 1)

        statuses = [
            start(server, script="ring", turns_per_second=1).status_code for _ in range(MAX_EXPERIMENTS + 1)
        ]
        assert statuses == [200] * MAX_EXPERIMENTS + [429]
        assert server.stop() == 0


def test_an_explorer_with_only_a_read_token_has_no_lab(kafka, prefix):
    topics = ("--kafka", kafka, "--topic-prefix", prefix)
    assert invoke("topics", "apply", *topics, "--partitions", 1).exit_code == 0
    with Service("explorer", *topics, env={"DRIFTLINE_READ_TOKEN": "read-0123456789abcdef"}) as explorer:
        assert start(explorer, script="ring").status_code == 404


def test_on_kafka_an_explorer_of_its_own_shows_what_another_process_folded(kafka, prefix):
    topics = ("--kafka", kafka, "--topic-prefix", prefix)
    assert invoke("topics", "apply", *topics, "--partitions", 3).exit_code == 0
    with Service("serve", *topics) as worker, Service("explorer", *topics) as explorer:
        turns = rising("drift")
        send(worker, [*(turn for n in range(6) for turn in steady(f"calm-{n}")), *turns[:15]], explorer)
        wait_until(lambda: explorer.get("/v1/runs").json()["total"] == 7)
        assert explorer.get("/v1/runs").json()["runs"][0]["run_id"] == "drift"

        def whole(query, rows):
            page = explorer.get(f"/v1/explorer/run?id=drift{query}").json()
            return len(page["rows"]) == rows and page

        first = wait_until(lambda: whole("", 15))
        send(worker, turns[15:], explorer)
        wait_until(lambda: whole(f"&origin={first['origin']}&cursor={first['cursor']}", 5))
        assert (
            explorer.get("/v1/explorer/turn?id=drift&turn=20").json()["texts"]["output"]
            == turns[-1]["output"]
        )
