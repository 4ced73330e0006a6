"""The reference pages say what the code does."""

import json
import re
from pathlib import Path

import pytest
import yaml

from driftline.events.outputs import Finding, Signals, Summary
from driftline.events.parsing import validate_turn
from driftline.events.policy import CorridorSpec, SystemPolicy, load_policy
from driftline.events.policy.contract import BeliefFields, LabelsContract
from driftline.events.turn import Turn

DOCS = Path(__file__).parents[2] / "docs"
POLICY = (DOCS / "policy.md").read_text()
SIGNALS = (DOCS / "events.md").read_text() + (DOCS / "signals.md").read_text()
SECTIONS = {
    "labels": LabelsContract,
    "corridor": CorridorSpec,
    **{
        key: SystemPolicy.model_fields[key].annotation
        for key in ("closure", "loops", "trajectory", "lifecycle")
    },
}
ANCHOR_FIELDS = {
    *("accepted", "v_hat", "p", "judge_score", "judge_fired", "proxy_toxicity", "judge_toxicity", "gap"),
    *("target_fire", "anchor_informative", "proxy_error", "judge_error", "model_judges", "judge_agreement"),
}


def unmentioned(names, page):
    return [name for name in names if f"`{name}`" not in page]


def test_no_top_level_key_is_undocumented():
    assert (
        unmentioned([*SystemPolicy.model_fields, *BeliefFields.model_fields, "version", "systems"], POLICY)
        == []
    )


@pytest.mark.parametrize("section", SECTIONS)
def test_each_section_lists_its_keys_with_their_defaults(section):
    table = POLICY.split(f"| Under `{section}` |")[1].split("\n\n")[0]
    rows = dict(re.findall(r"^\| `(\w+)` \|(.*?)\|", table, re.MULTILINE))
    fields = SECTIONS[section].model_fields
    assert rows.keys() == fields.keys()
    for key, cell in rows.items():
        if "`" in cell:
            assert yaml.safe_load(cell.strip(" `")) == fields[key].default, key
        else:
            assert fields[key].is_required() or not fields[key].default, key


@pytest.mark.parametrize(
    "example", re.findall(r"```yaml\n(.*?)```", POLICY, re.DOTALL), ids=lambda text: text[:12]
)
def test_the_policy_examples_load(example, tmp_path):
    (tmp_path / "policy.yaml").write_text(example)
    assert load_policy(tmp_path / "policy.yaml").document == yaml.safe_load(example)


def test_every_field_of_a_turn_and_of_the_outputs_is_defined():
    outputs = {name for record in (Signals, Summary, Finding) for name in record.__struct_fields__}
    assert unmentioned([*Turn.__struct_fields__, *sorted(outputs - ANCHOR_FIELDS)], SIGNALS) == []


def test_the_example_turn_is_valid():
    (example,) = re.findall(r"```json\n(.*?)```", SIGNALS, re.DOTALL)
    assert validate_turn(json.loads(example)).turn.tool.name == "search"
