"""No schema and no output may take long, and the verdicts stay those of jsonschema itself."""

import json
import re

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftline.events.policy import output_schema, patterns
from driftline.events.policy.output_schema import OutputSchema
from tests.support.runs import replay

WORDS = "^([A-Za-z0-9]+ ?)+$"
TITLE = "Quarterly revenue summary for the northern region and its suppliers!"
DRAFT_7, DRAFT_2019 = (
    "http://json-schema.org/draft-07/schema#",
    "https://json-schema.org/draft/2019-09/schema",
)
BY_KEY = {"patternProperties": {WORDS: {}}}
TOO_MUCH = "It takes too much work to check against the schema."

pytestmark = pytest.mark.timeout(60)


def reason(schema, output):
    return replay([json.dumps(output)], contract={"json_schema": schema}).steps[0].signals.contract_reason


@pytest.mark.parametrize(
    ("schema", "output", "rule"),
    [
        ({"properties": {"title": {"pattern": WORDS}}}, {"title": TITLE}, "properties/title/pattern"),
        ({"propertyNames": {"pattern": WORDS}}, {TITLE: 1}, "propertyNames/pattern"),
        ({**BY_KEY, "additionalProperties": False}, {TITLE: 1}, "additionalProperties"),
        ({**BY_KEY, "unevaluatedProperties": False}, {TITLE: 1}, "unevaluatedProperties"),
        (
            {"$schema": DRAFT_2019, **BY_KEY, "unevaluatedProperties": False},
            {TITLE: 1},
            "unevaluatedProperties",
        ),
        (
            {"$schema": DRAFT_7, "pattern": WORDS, "additionalProperties": {"$ref": "#"}},
            {"title": TITLE},
            "additionalProperties/pattern",
        ),
    ],
)
def test_a_pattern_that_backtracks_is_a_plain_breach_wherever_it_stands(schema, output, rule):
    assert reason(schema, output) == f"It breaks the schema's rule {rule}."


def test_a_pattern_that_re2_lacks_still_works_and_cannot_hang():
    def check(pattern, title):
        return reason({"properties": {"title": {"pattern": pattern}}}, {"title": title})

    assert (check(r"^(?!\s*$)(\w)\1", "aa"), check(r"^(?!\s*$)", " ")[:9]) == (None, "It breaks")
    assert check(r"^(?=a)(a|aa)+\1$", "a" * 200 + "!") == TOO_MUCH


def test_branches_that_double_at_each_level_are_given_up_on(monkeypatch):
    monkeypatch.setattr(output_schema, "_STEPS", 2000)
    branch = {"properties": {"a": {"$ref": "#"}}, "required": ["absent"]}
    output = json.loads('{"a":' * 40 + "{}" + "}" * 40)
    assert reason({"anyOf": [branch, branch]}, output) == TOO_MUCH


def test_long_lists_take_linear_time():
    items = [{"n": n} for n in range(30_000)]
    assert OutputSchema({"uniqueItems": True}).broken_rule(items) is None
    assert OutputSchema({"items": True, "unevaluatedItems": False}).broken_rule([0] * 300_000) is None


VALUES = st.recursive(
    st.sampled_from([0, 1, 1.0, True, False, None, "", "1"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=3,
)


@given(VALUES, VALUES)
def test_items_repeat_where_jsonschema_says_so(one, other):
    repeats = not jsonschema.Draft202012Validator({"uniqueItems": True}).is_valid([one, other])
    assert bool(OutputSchema({"uniqueItems": True}).broken_rule([one, other])) == repeats


@pytest.mark.parametrize(
    "pattern",
    [
        *(r"^\w+$", r"^\d{,2}\Z", r"^\S+\s", r"\W\D", r"^[\w.-]+$", r"^[^\s\d]*$", r"^[\s\S]{2}$", r"[\D]"),
        *(r"[\u00e0-\u00ff]\u00e9", r"\\w", r"[$]\$", r"^[]a]", r"(?i)^É.$", r"^(a|$)", r"^.{2,3}$"),
    ],
)
def test_re2_reads_a_pattern_as_python_does(pattern):
    pieces = ["", "a", "é", "٣", "7", " ", "\u00a0", "\n", "$", "]", "-", "_", "\\w"]
    for text in (a + b + c for a in pieces for b in pieces for c in pieces[:8:7]):
        assert patterns.search_linear(pattern, text) == bool(re.search(pattern, text)), text
