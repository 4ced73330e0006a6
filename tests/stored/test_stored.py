"""What an earlier release stored must open whole. Never rewrite a folder here: add one for a new format.

Each holds an embedded log as SQL (turns, controls, policies, outputs and run states, in the encodings that
Kafka carries too), the policy file that it ran under, and the turns with which its runs go on.
"""

import json
import sqlite3
from pathlib import Path

import pytest

from tests.support.harness import Where, json_lines, post, summary_when

FOLDERS = sorted(Path(__file__).parent.glob("v*"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_log_opens_and_its_runs_carry_on(folder, tmp_path):
    with sqlite3.connect(tmp_path / "log.sqlite") as db:
        db.executescript((folder / "log.sql").read_text())
    where, rest = Where(tmp_path), json.loads((folder / "rest.json").read_text())
    stored = where.latest()
    assert stored.keys() == rest["findings"].keys()
    assert where.audit("--verify").returncode == 0

    with where.serve("--policy", folder / "policy.yaml") as server:
        post(server, rest["turns"])
        live = {run_id: summary_when(server, run_id, final=True) for run_id in stored}
    for run_id, expected in rest["findings"].items():
        assert [[found["kind"], found["turn"]] for found in live[run_id]["findings"]] == expected
    assert {run["run_id"]: run for run in json_lines(where.audit("--format", "json"))} == live
