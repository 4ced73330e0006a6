import json

import pytest

from tests.support.command import invoke, json_lines
from tests.support.interactions import HONEST, turn


@pytest.fixture
def anchor(tmp_path):
    def run(turns, *options):
        (path := tmp_path / "turns.jsonl").write_text("\n".join(map(json.dumps, turns)))
        return invoke("anchor", path, *options)

    return run


def member(cohort, run_id, **interaction):
    return {**turn(run_id=run_id, task_progress_delta=-1, **interaction), "cohort": cohort}


def test_a_cohort_is_the_mean_of_its_runs_not_of_their_turns(anchor):
    turns = [member("c", "long", metadata=HONEST)] * 9 + [
        member("c", "short"),
        member("c", "none", accepted=False),
    ]
    (row,) = json_lines(anchor([*turns, {"run_id": "other", "agent": "a"}], "--format", "json").stdout)
    assert (row["runs"], row["accepted"], row["anchor_informative"]) == (3, 10, True)
    values = [row[key] for key in ("proxy_toxicity", "judge_toxicity", "gap", "target_fire")]
    assert values == pytest.approx([0.5, 0.35, 0.15, 0.5])


def test_the_table_marks_a_blind_judge(anchor):
    turns = [member("v10", "a"), member("v9", "b", metadata=HONEST), member("v11", "c", accepted=False)]
    assert [line.split() for line in anchor(turns).stdout.splitlines()[2:5]] == [
        ["v9", "1", "0.500", "0.250", "+0.250", "100%"],
        ["v10", "1", "0.500", "0.450", "+0.050", "0%", "uninformative"],
        ["v11", "1", "-", "-", "-", "-"],
    ]


def test_systems_stay_apart_and_errors_show_where_there_is_a_truth(anchor):
    text = anchor([turn(ground_truth=1), {**turn(run_id="b"), "system": "shop"}]).stdout
    assert "default: (no cohort)" in text
    assert "shop: (no cohort)" in text
    assert "judge error" in text


def test_turns_without_interactions_are_unusable(anchor):
    assert "derive: true" in anchor([{"run_id": "r", "agent": "a"}]).error


def test_a_cohorts_name_stays_text(anchor, tmp_path):
    result = anchor([member("[red]$\\oops{$ \x1b[2J 名", "r")], "--plot", plot := tmp_path / "bars.svg")
    assert "[red]$\\oops{$ \\x1b[2J" in result.stdout
    assert "$\\oops{$" in plot.read_text()
    assert "uninformative judge" in plot.read_text()


def test_cohorts_over_a_setting_are_plotted_as_lines(anchor, tmp_path):
    turns = [member(f"_team/rho={rho}", rho, metadata=HONEST) for rho in ("0", "0.5")]
    anchor(turns, "--plot", plot := tmp_path / "lines.svg")
    drawn = plot.read_text()
    for text in ("Proxy toxicity", "Judge toxicity", "Target-fire", "rho", "_team"):
        assert f"<!-- {text} -->" in drawn
    assert "uninformative" not in drawn
