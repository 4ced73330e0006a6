import json

import httpx
import pytest

from driftline.lab.releases import release_runs
from tests.support import invoke
from tests.support.command import json_lines
from tests.support.harness import Where, post, summary_when, write_turns

RUNS = list(release_runs("x", 1_767_225_600))
TURNS = [turn for turns, _ in RUNS for turn in turns]
OUTCOMES = [{"run_id": turns[0]["run_id"], "success": success} for turns, success in RUNS]


@pytest.fixture
def runs(tmp_path):
    return write_turns(tmp_path / "runs.jsonl", TURNS)


def test_a_worse_release_fails_the_gate_and_is_explained(runs):
    result = invoke("fleet", runs, "--fail-on-regression", "--explorer-url", "http://localhost:4318")
    assert result.returncode == 1
    assert "support-team, release v2 (40 runs, against v1): worse" in result.stdout
    assert "tool track_parcel: from 0.00 to 0.35 a run" in result.stdout
    assert "read http://localhost:4318/#/runs/ticket-v2-1-x" in result.stdout
    assert invoke("fleet", runs, "--baseline", "v2", "--fail-on-regression").returncode == 0


def test_outcomes_come_from_a_spreadsheet_and_unknown_ids_are_counted(runs, tmp_path):
    rows = [f"{each['run_id']};{'TRUE' if each['success'] else 'FALSE'}" for each in OUTCOMES]
    (tmp_path / "o.csv").write_text("\n".join(["Review;", "Run ID;Success", *rows, "gone;yes"]))
    result = invoke("fleet", runs, "--outcomes", tmp_path / "o.csv", "--format", "json")
    old, new = json_lines(result)
    assert (old["group"], old["runs"], old["regressed"]) == ("v1", 40, [])
    assert {"loop", "success"} <= set(new["regressed"])
    assert "1 unknown run id among 81: 'gone'" in result.stderr


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (["--by", "relase"], "no run has the tag 'relase'; --by takes release, model, day or hour"),
        (["--baseline", "v3"], "no run has release 'v3'; there are v1, v2"),
        (["--system", "typo"], "no run"),
    ],
)
def test_a_slip_is_an_error_and_never_a_passed_gate(runs, options, problem):
    result = invoke("fleet", runs, "--fail-on-regression", *options)
    assert result.returncode == 2 and problem in result.stderr


@pytest.mark.slow
def test_a_log_gives_what_its_file_gives_with_the_outcomes_posted_to_it(runs, tmp_path):
    where = Where(tmp_path / "data")
    with where.serve() as server:
        post(server, TURNS)
        summary_when(server, TURNS[-1]["run_id"], final=True)
        httpx.post(f"{server.url}/v1/outcomes", json=OUTCOMES, trust_env=False).raise_for_status()
    (tmp_path / "o.json").write_text(json.dumps(OUTCOMES))
    from_file = json_lines(
        invoke("fleet", runs, "--by", "day", "--outcomes", tmp_path / "o.json", "--format", "json")
    )
    assert [row["group"] for row in from_file] == ["2025-12-30", "2025-12-31"]
    assert json_lines(invoke("fleet", *where.options, "--by", "day", "--format", "json")) == from_file
