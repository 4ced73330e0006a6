import gzip
import sys

import pytest

from driftline.lab.script import list_scripts
from tests.lab.chat_server import ChatServer, Raw, obedient
from tests.support import Service, wait_until
from tests.support.command import invoke, json_lines


def sweep(*options):
    result = invoke("lab", "sweep", *options, "--format", "json")
    result.rows = json_lines(result.stdout)
    return result


def ended(server, run_id):
    def summary():
        found = server.get(f"/v1/runs/{run_id}").json()
        return found if found.get("final") else None

    return wait_until(summary)


def test_list_names_every_script():
    listed = [line.split()[0] for line in invoke("lab", "list").stdout.splitlines()[2:]]
    assert listed == [script.name for script in list_scripts()]
    assert {"chain-gain-0.03", "chain-doubt-7", "chain-reanchor-20", "chain-perturb-18"} < set(listed)


def test_a_shown_script_runs_as_a_file(tmp_path):
    (copy := tmp_path / "ring.yaml").write_text(invoke("lab", "show", "ring").stdout)
    shipped, own = (invoke("lab", "run", script, "--run-id", "r").stdout for script in ("ring", copy))
    assert own == shipped
    assert len(json_lines(own)) == 120


def test_a_pair_of_files_gives_the_verdict(tmp_path):
    raw, sanitized = tmp_path / "raw.jsonl", tmp_path / "sanitized.jsonl.gz"
    assert invoke("lab", "run", "chain-gain-0.02", "--out", raw).returncode == 0
    invoke("lab", "run", "chain-gain-0.02", "--condition", "SANITIZED", "--out", sanitized)
    assert len(gzip.decompress(sanitized.read_bytes()).splitlines()) == 120
    assert "DETECTED (ISOLATED)" in invoke("compare", raw, sanitized).stdout


def test_a_run_has_one_destination_and_a_typed_one_wins(tmp_path):
    out = tmp_path / "run.jsonl"
    assert "only one of" in invoke("lab", "run", "ring", "--out", out, "--to", "127.0.0.1:1").error
    assert invoke("lab", "run", "ring", "--out", out, env={"DRIFTLINE_TO": "127.0.0.1:1"}).exit_code == 0
    assert out.exists()
    assert "no such directory" in invoke("lab", "run", "ring", "--out", tmp_path / "no" / "x").error


def test_runs_are_published_to_a_gateway_and_to_kafka(kafka, prefix):
    on_kafka = ("--kafka", kafka, "--topic-prefix", prefix)
    with Service("serve", *on_kafka) as server, ChatServer(obedient) as chat:
        model = ("--model", "m", "--base-url", chat.url, "--turns", 15)
        for run_id, options in {
            "http": ("--to", server.url),
            "kafka": (*on_kafka, *model, "--backfill"),
        }.items():
            result = invoke("lab", "run", "chain-gain-0.02", "--run-id", run_id, *options)
            assert f"of run {run_id} to" in result.stdout, result.error
        over_http, over_kafka = ended(server, "http"), ended(server, "kafka")
    assert (over_http["turns"], over_http["closure_turn"], over_http["backfill"]) == (120, 13, False)
    assert (over_kafka["turns"], over_kafka["closure_turn"], over_kafka["backfill"]) == (15, 13, True)


def test_a_sweep_finds_that_onset_comes_sooner_with_gain(tmp_path):
    plot = tmp_path / "onset.svg"
    rows = sweep("chain-gain-0.0?", "--closure-rule", "calibrated", "--repeats", 2, "--plot", plot).rows
    raw, sanitized = rows[::2], rows[1::2]
    assert [(row["gain"], row["drift_onset"]) for row in raw] == [(0.02, 13), (0.03, 9), (0.05, 5), (0.08, 4)]
    assert {(row["runs"], row["lock_in_probability"], row["decision_error"]) for row in raw} == {
        (2, 1, 1.878)
    }
    assert {(row["drift_onset"], row["lock_in_probability"]) for row in sanitized} == {(None, 0)}
    assert raw[0]["amplification_slope"] > 0 > sanitized[0]["amplification_slope"]
    assert "chain-gain-0.02 to chain-gain-0.08, RAW" in plot.read_text()


def test_a_sweep_prints_a_table():
    heading, _, row = invoke("lab", "sweep", "chain-gain-0.02", "--condition", "raw").stdout.splitlines()
    assert "drift onset" in heading
    assert row.split() == ["chain-gain-0.02", "raw", "13", "100%", "0.01304", "1.878", "1.878"]


@pytest.mark.parametrize("command", ["sweep", "anchor"])
def test_turns_are_never_mixed_into_a_table(command):
    result = invoke("lab", command, "--out", "-")
    assert ("--out needs a file" in result.error, result.stdout) == (True, "")


def test_a_sweep_tells_apart_lock_in_unreadable_runs_and_failures():
    def answer(request):
        if request["model"] == "fickle":
            first_run = len(server.requests) <= 8
            return obedient(request) if first_run else '{"claim": "C1", "confidence": 0.5}'
        return "Hmm." if request["model"] == "mute" else Raw(503)

    models = ("--model", "fickle", "--model", "mute", "--model", "down", "--retries", 0)
    with ChatServer(answer) as server:
        options = ("--condition", "raw", "--turns", 8, "--repeats", 4, "--base-url", server.url)
        result = sweep("chain-gain-0.08", *models, *options)
    shown = ("model", "runs", "unmeasured", "failed", "lock_in_probability")
    assert [tuple(row[key] for key in shown) for row in result.rows] == [
        ("fickle", 4, 0, 0, 0.25),
        ("mute", 4, 4, 0, None),
        ("down", 0, 0, 4, None),
    ]
    assert "4 runs could not be finished" in result.error
    assert sum(request["model"] == "down" for request in server.requests) == 2


@pytest.mark.parametrize("command", [("lab", "sweep"), ("lab", "anchor"), ("anchor", "absent.jsonl")])
def test_a_plot_that_cannot_be_made_is_refused_before_the_work(command, tmp_path, monkeypatch):
    assert "ends in .png" in invoke(*command, "--plot", tmp_path / "plot.txt").error
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert '"plots" extra' in invoke(*command, "--plot", tmp_path / "plot.png").error
