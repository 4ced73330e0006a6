import json
import random
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from tests.formats.samples import CHAT, lines, otlp, save, steps, turns
from tests.support import Service, free_port, run_cli, wait_until
from tests.support.command import invoke, json_lines

TOKEN = "write-0123456789abcdef"
WITH_TOKEN = {"DRIFTLINE_WRITE_TOKEN": TOKEN}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    tokens = WITH_TOKEN | {"DRIFTLINE_READ_TOKEN": TOKEN[::-1]}
    with Service("serve", "--data", data := tmp_path_factory.mktemp("log"), env=tokens) as service:
        service.data = data
        yield service


def live(server, run_id, turn_count):
    def summary():
        headers = {"Authorization": f"Bearer {TOKEN[::-1]}"}
        found = httpx.get(f"{server.url}/v1/runs/{run_id}", headers=headers, trust_env=False).json()
        return found if found.get("turns", 0) >= turn_count else None

    return wait_until(summary)


def succeed(*arguments, env=None):
    done = invoke(*arguments, env=env)
    assert done.exit_code == 0, done.error or done.stderr
    return done


def audited(*arguments):
    done = succeed("audit", *arguments, "--format", "json")
    return {run["run_id"]: run for run in json_lines(done.stdout)}


@contextmanager
def fake_gateway(answer):
    """`answer` takes a request's body, and gives a status and a JSON reply."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, reply = answer(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as fake:
        threading.Thread(target=fake.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{fake.server_port}"
        fake.shutdown()


def test_a_sent_folder_gives_the_summaries_of_its_audit(server, tmp_path):
    spans = steps(1200)
    random.Random(2).shuffle(spans)
    save(tmp_path / "spans.json", json.dumps(otlp(spans)))
    # A sign about how a run ends would wait for the live run to go idle.
    save(tmp_path / "chat.json", json.dumps(CHAT).replace("Error: no such sku", "none left"))
    save(tmp_path / "turns.jsonl", "oops\n" + lines(turns(20, "a") + turns(2500, "b", numbered=False)))
    done = succeed("send", tmp_path, "--to", server.url, env=WITH_TOKEN)
    assert done.stdout.startswith("sent 2,524 turns and 1,201 span events")
    assert "turns.jsonl:1: not JSON" in done.stderr
    expected = audited(tmp_path)
    assert len(expected) == 4
    for run_id, summary in expected.items():
        wait_until(lambda: live(server, run_id, summary["turns"]) == summary)  # noqa: B023


def test_a_retry_after_a_lost_reply_does_not_double_unnumbered_turns(server, tmp_path):
    statuses = iter([503, 429, 200])

    def forward(body):
        headers = {"Authorization": f"Bearer {TOKEN}"}
        reply = httpx.post(f"{server.url}/v1/turns", content=body, headers=headers, trust_env=False)
        return next(statuses), reply.json()

    path = save(tmp_path / "loop.jsonl", lines(turns(1, "retried", numbered=False) * 5))
    with fake_gateway(forward) as url:
        succeed("send", path, "--to", url)
    wait_until(lambda: live(server, "retried", 5)["duplicates"] == 10)
    assert live(server, "retried", 5) == audited(path)["retried"] | {"duplicates": 10}


def test_backfill_from_a_pipe_is_sent_as_it_comes(server):
    command = [sys.executable, "-m", "driftline", "send", "-", "--to", server.address, "--backfill"]
    with subprocess.Popen([*command, "--write-token", TOKEN], stdin=subprocess.PIPE) as sending:
        sending.stdin.write(lines(turns(14, "piped")).encode())
        sending.stdin.flush()
        findings = live(server, "piped", 14)["findings"]
        assert sending.poll() is None
    assert sending.returncode == 0
    assert findings
    assert all(finding["backfill"] for finding in findings)


def test_a_batch_that_is_too_large_is_halved_and_rejections_keep_their_place(tmp_path):
    taken = []

    def answer(body):
        numbers = [json.loads(line)["turn"] for line in body.splitlines()]
        if len(numbers) > 2:
            return 413, {}
        taken.extend(numbers)
        rejected = [{"index": numbers.index(6), "reason": "not today"}] if 6 in numbers else []
        return 200, {"accepted": len(numbers) - len(rejected), "rejected": rejected}

    with fake_gateway(answer) as url:
        done = succeed("send", save(tmp_path / "t.jsonl", "\n" + lines(turns(7))), "--to", url)
    assert taken == [1, 2, 3, 4, 5, 6, 7]
    assert done.stderr == f"{tmp_path}/t.jsonl:7: rejected: not today\n"
    assert done.stdout == f"sent 6 turns to {url}; 1 rejected\n"


def test_an_outage_that_lasts_says_where_sending_stopped(tmp_path):
    replies = iter([(200, {"accepted": 2048, "rejected": []})])
    path = save(tmp_path / "t.jsonl", lines(turns(2100)))
    with fake_gateway(lambda _: next(replies, (503, {}))) as url:
        done = invoke("send", path, "--to", url, "--retry-for", "0.2")
    assert f"sent 2,048 turns before that, and those from {path}:2049 on" in done.error


def test_a_wrong_token_is_named_and_never_printed(server):
    done = run_cli("send", "-", "--to", server.url, "--write-token", "guess-1234", input=lines(turns()))
    assert done.returncode == 2
    assert "DRIFTLINE_WRITE_TOKEN" in done.stderr
    assert "guess-1234" not in done.stderr


@pytest.mark.parametrize("flag", ["--to", "--kafka"])
def test_an_unreachable_address_is_one_line(flag):
    address = f"127.0.0.1:{free_port()}"
    done = run_cli("send", "-", flag, address, input=lines(turns()))
    assert (done.returncode, done.stdout) == (2, "")
    (error,) = done.stderr.splitlines()
    assert address in error


def test_kafka_gets_topics_and_the_same_summaries(kafka, prefix, tmp_path):
    path = save(tmp_path / "t.jsonl", lines(turns(20, "a") + turns(20, "b", numbered=False)))
    where = ("--kafka", kafka, "--topic-prefix", prefix)
    succeed("send", path, *where, env={"DRIFTLINE_TO": "http://127.0.0.1:1"})
    assert audited(*where) == audited(path)


def test_outcomes_and_tags_reach_a_log_and_select_from_it(kafka, prefix, tmp_path):
    where = ("--kafka", kafka, "--topic-prefix", prefix)
    outcomes = save(tmp_path / "outcomes.csv", "run_id,success\na,no\nghost,yes\n")
    succeed("send", save(tmp_path / "others", lines(turns(2, "b") + turns(2, "c"))), *where)
    path = save(tmp_path / "t.jsonl", lines(turns(2, "a")))
    done = succeed("send", path, *where, "--outcomes", outcomes, "--tag", "release=v2")
    assert done.stdout.endswith("sent 2 outcomes; 1 of runs that the log does not know yet\n")
    found = audited(*where, "--tag", "release=v2")
    assert [(run["run_id"], run["outcome"]) for run in found.values()] == [("a", False)]
    assert audited(*where, "--run", "a", "--run", "c").keys() == {"a", "c"}
    assert audited(path, "--outcomes", outcomes)["a"]["outcome"] is False


def test_outcomes_alone_go_to_a_gateway(server, tmp_path):
    options = (
        "--outcomes",
        save(tmp_path / "outcomes.csv", "run_id,success\njudged,yes\n"),
        "--to",
        server.url,
    )
    assert "refused an outcome" in invoke("send", *options).error
    succeed("send", save(tmp_path / "t", lines(turns(2, "judged"))), "--to", server.url, env=WITH_TOKEN)
    assert succeed("send", *options, env=WITH_TOKEN).stdout == "sent 1 outcome\n"
    assert audited("--data", server.data, "--run", "judged")["judged"]["outcome"] is True
