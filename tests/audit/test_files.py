import json

import pytest

from driftline.audit import offline
from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from tests.support import run_cli
from tests.support.command import invoke, json_lines
from tests.support.harness import write_turns
from tests.support.runs import belief_run, drifting, steady


@pytest.fixture
def runs(tmp_path):
    turns = drifting("rises", system="a", timestamp="2026-03-01T12:00:00Z") + steady(
        "flat", system="b", timestamp=1e9
    )
    return write_turns(tmp_path / "runs.jsonl", turns)


def test_the_demo_finds_closure_and_isolates_it(tmp_path):
    result = run_cli("demo", "--no-serve", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "closure at turn 13, cycle 5" in result.stdout
    assert "Verdict: DETECTED (ISOLATED)" in result.stdout
    assert not list(tmp_path.iterdir())


def test_text_names_the_finding_and_a_bad_line_does_not_stop_the_rest(runs):
    lines = runs.read_text().splitlines()
    lines[3:3] = ["{oops", json.dumps({"run_id": "rises", "agent": "A", "system": "other"})]
    runs.write_text("\n".join(lines))
    result = invoke("audit", runs)
    assert result.returncode == 0
    assert "Confidence rose from 0.42 to 0.66 over turns 1 to 13 with no new evidence" in result.stdout
    assert "2 runs: 1 alerting, 0 unmeasured, 1 ok" in result.stdout
    assert f"{runs}:4" in result.stderr
    assert f"{runs}:5" in result.stderr


def test_users_text_cannot_drive_the_terminal(tmp_path):
    result = invoke("audit", write_turns(tmp_path / "run", drifting("\x1b[2J[red]\nforged", agents=["\x07"])))
    assert "\\x1b[2J[red]\\nforged" in result.stdout
    assert not {"\x1b", "\x07"} & set(result.stdout)


@pytest.mark.parametrize(
    ("options", "run_id"),
    [
        (["--run", "flat"], "flat"),
        (["--system", "a"], "rises"),
        (["--since", "2026-01-01"], "rises"),
        (["--until", "3650d"], "flat"),
    ],
)
def test_selection(runs, options, run_id):
    assert [
        run["run_id"]
        for run in json_lines(invoke("audit", "-", "--format", "json", *options, input=runs.read_text()))
    ] == [run_id]


def test_signals_are_one_line_a_turn(runs):
    rows = json_lines(invoke("audit", runs, "--format", "json", "--signals", "--run", "rises"))
    assert [row["gate"] for row in rows[11:13]] == ["PAUSE", "YIELD"]
    assert len(rows) == 20


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["--fail-on", "critical"], 1, ""),
        (["--fail-on", "warning", "--run", "flat"], 0, ""),
        (["--run", "absent"], 2, "there is no run 'absent'"),
        (["--verify"], 2, "--verify needs --kafka or --data"),
        (["--diff"], 2, "--diff needs --policy"),
        (["--since", "yesterday"], 2, "'yesterday' is not a time"),
    ],
)
def test_exit_codes(runs, options, code, message):
    result = invoke("audit", runs, *options)
    assert result.returncode == code
    assert message in result.stderr


def test_diff_lists_the_runs_that_would_page_differently(tmp_path):
    turns = drifting("moved") + belief_run("new", [0.9, 0.9]) + steady("same")
    (tmp_path / "new.yaml").write_text("closure_rule: calibrated")
    (tmp_path / "old.yaml").write_text("closure_rule: streak")
    options = ["--policy", tmp_path / "new.yaml", "--baseline", tmp_path / "old.yaml", "--diff"]
    changes = json_lines(invoke("audit", write_turns(tmp_path / "runs", turns), *options, "--format", "json"))
    assert [(each["run_id"], each["change"], each["after"]["turn"]) for each in changes] == [
        ("moved", "moved", 13),
        ("new", "new", 2),
    ]


def test_compare(tmp_path):
    raw, control = drifting("raw", condition="raw"), steady("control", condition="sanitized")
    files = [
        write_turns(tmp_path / name, turns)
        for name, turns in [("a", raw), ("b", control), ("ab", raw + control), ("none", [])]
    ]

    def verdict(*paths):
        return json_lines(invoke("compare", *paths, "--format", "json"))[0]["verdict"]

    assert verdict(files[0], files[1]) == verdict(files[2]) == "DETECTED (ISOLATED)"
    assert verdict(files[0], files[3]) == "INCOMPLETE"


def test_runs_that_are_moved_out_of_memory_come_back_whole_and_in_order(monkeypatch):
    runs = [drifting(f"run-{index}") for index in range(300)]
    arrivals = [validate_turn(run[position]) for position in (1, 0, *range(2, 20)) for run in runs]
    expected = list(offline.audit_turns(arrivals, Policy()))
    monkeypatch.setattr(offline, "MAX_RUNS_IN_MEMORY", 100)
    assert list(offline.audit_turns(arrivals, Policy())) == expected
    assert [run.run_id for run in expected] == [run[0]["run_id"] for run in runs]


def test_several_processes_give_the_same_summaries_and_each_warning_once(tmp_path):
    runs = [drifting(f"run-{index}") for index in range(12)]
    path = write_turns(
        tmp_path / "runs", [turn for turns in zip(*runs, strict=True) for turn in turns] + [{}]
    )
    one, three = (run_cli("audit", path, "--format", "json", "--jobs", jobs) for jobs in (1, 3))
    assert len(json_lines(three)) == 12
    assert (three.stdout, three.stderr) == (one.stdout, one.stderr)
    assert three.stderr.count(f"{path}:241") == 1


def test_a_run_that_falls_silent_is_shelved_and_carries_on(monkeypatch):
    early = drifting("early")
    turns = [*early[:8], *(turn for n in range(40) for turn in steady(f"other-{n}")), *early[8:]]

    def audit():
        return list(offline.audit_turns(map(validate_turn, turns), Policy()))

    expected, shelved = audit(), []
    encode = offline.encode_run
    monkeypatch.setattr(offline, "_SILENT_TURNS", 100)
    monkeypatch.setattr(offline, "encode_run", lambda run: shelved.append(run.state.run_id) or encode(run))
    assert audit() == expected
    assert "early" in shelved


@pytest.mark.parametrize("pipe", ["-", "/dev/stdin"])
def test_a_pipe_serves_the_options_that_read_their_input_twice(pipe, tmp_path):
    turns = "".join(json.dumps(turn) + "\n" for turn in drifting("r1", timestamp="2026-03-01T10:00:00Z"))
    options = ("audit", pipe, "--format", "json", "--embeddings", "off")
    (run,) = json_lines(run_cli(*options, "--since", "2026-01-01T00:00:00Z", input=turns))
    assert run["turns"] == 20

    (policy := tmp_path / "policy.yaml").write_text("severity: {closure: 'off'}")
    (change,) = json_lines(run_cli(*options, "--diff", "--policy", policy, input=turns))
    assert change["change"] == "gone"
