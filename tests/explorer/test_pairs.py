"""Which runs are a pair, and what is said of those that are not."""

import re

import msgspec
import pytest

from driftline.events.outputs import Location
from driftline.explorer.conclusions import MAX_ANCHOR_GAP
from driftline.explorer.twins import Candidate, twins
from driftline.observer.detectors.belief.verdict import compare_runs
from tests.conftest import ROOT
from tests.explorer.runs import ended, rising, steady
from tests.support.command import invoke, json_lines
from tests.support.harness import write_turns
from tests.support.runs import replay

RAW = ended(rising("drift", experiment="cache", condition="raw"))


def control(turns=20, **fields):
    return ended(steady("control", turns, **{"experiment": "cache", "condition": "sanitized"} | fields))


@pytest.mark.parametrize(
    ("other", "verdict", "reason"),
    [
        (control(), "DETECTED (ISOLATED)", "only the RAW run"),
        (RAW, "NOT A PAIR", "they are the same run"),
        (control(experiment="disk"), "NOT A PAIR", "their experiments differ: 'cache' and 'disk'"),
        (control(system="shop"), "NOT A PAIR", "their systems differ"),
        (control(model="large"), "NOT A PAIR", "their models differ: none and 'large'"),
        (control(condition="raw"), "NOT A PAIR", "the run given as SANITIZED is marked RAW"),
        (control(3), "NOT A PAIR", "RAW has 20 turns and SANITIZED has 3"),
        (control(agent_count=5), "NOT A PAIR", "different sizes, 3 and 5"),
        (control(5, tags={"planned_turns": "20"}), "INCOMPLETE", "SANITIZED is at turn 5 of 20"),
        (control(output="No idea."), "INCOMPLETE", "SANITIZED gave no confidence"),
        (control()[:1] + control(output=None, content="redacted")[1:], "INCOMPLETE", "is unmeasured"),
    ],
)
def test_compare_names_a_cause_only_for_a_true_and_finished_pair(tmp_path, other, verdict, reason):
    files = write_turns(tmp_path / "raw.jsonl", RAW), write_turns(tmp_path / "other.jsonl", other)
    (found,) = json_lines(invoke("compare", *files, "--format", "json"))
    assert found["verdict"] == verdict
    assert reason in found["reason"]
    assert f"Verdict: {verdict}: {found['reason']}" in invoke("compare", *files).stdout


def test_files_that_name_no_condition_take_it_from_their_place(tmp_path):
    files = write_turns(tmp_path / "a.jsonl", rising("r")), write_turns(tmp_path / "b.jsonl", steady("r"))
    assert "DETECTED (ISOLATED)" in invoke("compare", *files).stdout


def test_a_pair_that_went_idle_has_no_verdict():
    idle = Location(0, 0, 4, 0, 0, "idle", [], "")
    raw, sanitized = (
        msgspec.structs.replace(replay(turns[:5]).summary, log=idle) for turns in (RAW, control())
    )
    found = compare_runs(raw, sanitized)
    assert (found.verdict, found.reason[:34]) == ("INCOMPLETE", "RAW is at turn 5 and has not ended")


def test_the_labs_own_exports_are_pairs(corpus):
    files = [corpus / "lab" / f"chain-gain-0.02.{condition}.jsonl.gz" for condition in ("raw", "sanitized")]
    assert "DETECTED (ISOLATED)" in invoke("compare", *files).stdout


@pytest.mark.parametrize(
    ("ids", "pairs"),
    [
        ("raw.a raw.only raw.b sanitized.b sanitized.a", {"raw.a": "sanitized.a", "raw.b": "sanitized.b"}),
        ("raw.1 sanitized.2 raw.3 raw.4 sanitized.5 raw.6", {"raw.1": "sanitized.2", "raw.4": "sanitized.5"}),
        ("sanitized.1 raw.2 sanitized.3 raw.4", {"raw.2": "sanitized.1", "raw.4": "sanitized.3"}),
        ("raw.1 raw.a sanitized.a sanitized.2", {"raw.a": "sanitized.a"}),
    ],
)
def test_each_run_gets_its_own_twin_or_none(ids, pairs):
    found = twins([Candidate(run_id, run_id.partition(".")[0], 3) for run_id in ids.split()])
    assert found == pairs | {twin: run_id for run_id, twin in pairs.items()}


def test_the_pages_limit_on_the_anchors_gap_is_the_alerts():
    rules = (ROOT / "deploy/prometheus/rules/systems.yml").read_text()
    assert float(re.search(r"anchor_gap:mean > ([\d.]+)", rules)[1]) == MAX_ANCHOR_GAP
