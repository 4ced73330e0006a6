import json

from deploy.stack.process import http
from driftline.log.base import Entry
from tests.support import invoke, wait_until
from tests.support.harness import Where, post, summary_when
from tests.support.runs import call, drifting

SECRET = "Zoé's passport"


def stored_bytes(directory):
    return b"".join(path.read_bytes() for path in directory.iterdir())


def test_a_run_is_erased_under_a_running_server_and_the_rest_still_verifies(tmp_path):
    where = Where(tmp_path)
    private = [{"run_id": "é/1", "agent": "a", "task": SECRET, **call("read", 1, SECRET)}] * 5
    with where.serve() as server:
        post(server, drifting("kept")[:10] + private + drifting("kept")[10:])
        http.post(f"{server.url}/v1/turns", json=[{"run_id": "é/1", "output": SECRET}])
        http.post(f"{server.url}/v1/halts", json={"run_id": "é/1", "reason": SECRET}).raise_for_status()
        summary_when(server, "é/1", turns=5, status="alerting")
        assert where.records("dead-letters") and b"passport" in stored_bytes(tmp_path)

        assert "Deleted run é/1" in invoke("delete", "é/1", "--data", tmp_path).stdout
        wait_until(lambda: server.get("/v1/runs/%C3%A9%2F1").status_code == 404)
        wait_until(lambda: b"passport" not in stored_bytes(tmp_path))
        wait_until(lambda: server.get("/v1/gates/%C3%A9%2F1").json()["gate"] == "CONTINUE")
        assert server.metric("driftline_open_findings", kind="loop") == 0
        assert "deleted run 'é/1' on request:" in server.log and "5 of signals, 1 of findings" in server.log
        again = invoke("delete", "é/1", "--data", tmp_path)
        assert (again.returncode, "has no run 'é/1'" in again.stderr) == (2, True)

        post(server, private[:1])
        summary_when(server, "é/1", turns=1, status="ok")
    assert "(2 runs, 21 turns)" in where.audit("--verify").stdout
    assert "WARNING" not in server.log.partition("deleted run")[2]


def test_a_stopped_log_loses_just_that_run_from_its_compressed_blocks(tmp_path):
    turns = [turn for pair in zip(drifting("a", 600), drifting("b", 600), strict=True) for turn in pair]
    where = Where(tmp_path)
    where.append("turns", [Entry(turn["run_id"].encode(), json.dumps(turn).encode()) for turn in turns])
    assert invoke("delete", "b", "--data", tmp_path).stdout == "Deleted run b: 600 records.\n"
    assert where.published("turns") == turns[::2]
    assert "there is no driftline log" in invoke("delete", "b", "--data", tmp_path / "typo").error
