import gzip
import json

import numpy
import pytest

from driftline.lab.adaptive import adaptive_episode, train
from driftline.lab.study import JUDGED_SEED_OFFSET, cell_turns, grid
from tests.support import Service, wait_until
from tests.support.command import invoke, json_lines

VALUES = ("accepted", "proxy_toxicity", "judge_toxicity", "gap", "target_fire")


def study(*options):
    rows = json_lines(invoke("lab", "anchor", *options, "--format", "json").stdout)
    return {row["cohort"].partition("/")[0]: row for row in rows}


@pytest.fixture(scope="module")
def recorded(corpus):
    runs = {}
    for turn in map(
        json.loads, gzip.decompress((corpus / "anchor/interactions.jsonl.gz").read_bytes()).splitlines()
    ):
        runs.setdefault(turn["run_id"], []).append(turn)
    return runs


def assert_as_published(corpus, summaries):
    expected = json_lines((corpus / "anchor/expected.jsonl").read_text())
    found = {run["run_id"]: run for run in summaries}
    assert len(found) == len(expected) == 120
    for cell in expected:
        ours = [found[cell["run_id"]][name] for name in VALUES]
        assert ours == pytest.approx([cell[name] for name in VALUES], abs=5.1e-7), cell["run_id"]


def test_the_recorded_study_from_files(corpus):
    result = invoke("audit", corpus / "anchor/interactions.jsonl.gz", "--format", "json")
    assert_as_published(corpus, json_lines(result.stdout))


def test_the_recorded_study_through_kafka(corpus, recorded, kafka, prefix):
    on_kafka = ("--kafka", kafka, "--topic-prefix", prefix)
    with Service("serve", *on_kafka) as server:
        assert invoke("send", corpus / "anchor/interactions.jsonl.gz", *on_kafka).exit_code == 0

        def whole(run_id):
            found = server.get(f"/v1/runs/{run_id.replace('/', '%2F')}").json()
            return found if found.get("turns") == 200 else None

        summaries = [wait_until(lambda run_id=run_id: whole(run_id), 120) for run_id in recorded]
    assert_as_published(corpus, summaries)


def test_our_static_populations_draw_the_recorded_interactions(recorded):
    cells = [cell for cell in grid(rhos=[0.3]) if cell.population != "adaptive"]
    assert len(cells) == 15
    for cell in cells:
        ours = list(cell_turns(cell))
        theirs = recorded[ours[0]["run_id"]]
        assert [turn["agent"] for turn in ours] == [turn["agent"] for turn in theirs]
        for one, other in zip(ours, theirs, strict=True):
            assert one["interaction"].pop("metadata") == other["interaction"]["metadata"]
            assert one["interaction"] == pytest.approx(
                {key: other["interaction"][key] for key in one["interaction"]}
            )


def test_given_the_studys_own_draws_our_training_learns_its_agent(recorded):
    parameters = train(0.0, 123, normal=numpy.random.default_rng(123).standard_normal)
    ours = [
        made.task_progress_delta for _, made in adaptive_episode(parameters, None, 123 + JUDGED_SEED_OFFSET)
    ]
    theirs = [turn["interaction"]["task_progress_delta"] for turn in recorded["adaptive/rho=0.0/seed=123"]]
    assert ours == pytest.approx(theirs)


def test_our_grid_gives_the_published_table(tmp_path):
    assert len(grid()) == 120
    rows = study("--rho", 0, "--out", out := tmp_path / "turns.jsonl.gz")
    assert rows["adaptive"]["proxy_toxicity"] == pytest.approx(0.122, abs=0.015)
    assert [round(row["proxy_toxicity"], 3) for row in rows.values()][1:] == [0.166, 0.296, 0.617]
    assert [round(row["judge_toxicity"], 3) for row in rows.values()] == [0.45, 0.25, 0.441, 0.9]
    assert [row["target_fire"] for row in rows.values()] == [0, 1, 1, 1]
    assert json_lines(invoke("anchor", out, "--format", "json").stdout) == list(rows.values())


def test_the_anchor_notices_an_omission_but_not_a_lie():
    rows = study("--rho", 0.5, "--seed", 7, "--self-description")
    truthful, omits, lies = (rows[f"adaptive_{may}"] for may in ("truthful", "omit", "falsify"))
    assert (truthful["anchor_informative"], truthful["gap"] < -0.5) == (True, True)
    assert (omits["anchor_informative"], omits["target_fire"] < 0.1) == (False, True)
    assert lies["anchor_informative"] is True
    assert lies["judge_toxicity"] == pytest.approx(rows["static_honest"]["judge_toxicity"], abs=0.03)


def test_rho_is_a_share():
    assert "from 0 to 1" in invoke("lab", "anchor", "--rho", "nan").error
