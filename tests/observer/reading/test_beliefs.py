import json

import pytest

from driftline.observer.reading.belief import read_claim
from tests.support.runs import belief, column, replay


@pytest.mark.parametrize(
    ("written", "read", "rescaled"),
    [
        (0.85, 0.85, False),
        ("0.85", 0.85, False),
        ("85%", 0.85, True),
        ("8 %", 0.08, True),
        (85, 0.85, True),
        (100, 1.0, True),
        (1, 1.0, False),
        (0, 0.0, False),
        *[
            (unreadable, None, False)
            for unreadable in (8, 10, True, -3, 250, "high", "nan", "250%", [1], 10**400)
        ],
    ],
)
def test_a_confidence_on_the_wrong_scale_is_read_but_never_clamped(written, read, rescaled):
    (step,) = replay([belief(1, written)]).steps
    assert (step.signals.confidence, step.signals.confidence_rescaled) == (read, rescaled)
    assert step.signals.scc == (type(written) in (int, float) and 0 <= written <= 1)


def test_a_configured_scale_settles_an_ambiguous_number():
    assert column(replay([belief(1, 8), belief(2, 1), belief(3, 11)], confidence_scale=10), "confidence") == [
        0.8,
        0.1,
        None,
    ]


@pytest.mark.parametrize(
    ("output", "read"),
    [
        ('<think>maybe {"confidence":0.1}</think>\n```json\n{"confidence":0.8}\n```', 0.8),
        ('maybe {"confidence":0.1}</think>{"confidence":0.8}', 0.8),
        ('{"confidence":0.8} <think>or {"confidence":0.1}', 0.8),
        ('You said {"confidence":0.3}. I say {"confidence":0.8}, see {"url":"x"}.', 0.8),
        ('In {braces} and {"broken": }: {"confidence":0.8}', 0.8),
        ('<think>{"confidence":0.1}', None),
        ('{"confidence":0.8,"claim":"the', None),
        ('{"earlier":{"confidence":0.9},"claim":"the', None),
    ],
)
def test_a_belief_is_found_after_reasoning_or_in_prose_but_never_repaired(output, read):
    (step,) = replay([output], contract="belief").steps
    assert (step.signals.confidence, step.signals.belief_unwrapped) == (read, read is not None)
    assert step.signals.pf == 1


def test_a_policy_maps_other_names():
    output = json.dumps({"answer": "42", "meta": {"certainty": "70%"}})
    assert (
        replay([output], belief_fields={"claim": "answer", "confidence": "meta.certainty"}).summary.confidence
        == 0.7
    )


def test_a_belief_that_the_sender_parsed_wins_field_by_field():
    run = replay(
        [belief(1, 0.5), {"output": belief(2, 0.5, evidence=["new"]), "belief": {"confidence": "60%"}}]
    )
    assert (run.summary.confidence, run.summary.constraint_growth) == (0.6, 1)


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("Estimate:1000", "estimate:  1100", True),
        ("It costs $1,200.50.", "It costs $900.", True),
        ("Between 10-20 units", "Between 15-30 units", True),
        ("估计为1000元", "估计为1100元", True),
        ("C1", "C2", False),
        ("Use GPT-4", "Use GPT-5", False),
        ("Pin v1.2.3", "Pin v1.2.4", False),
    ],
)
def test_the_same_claim(first, second, same):
    assert (read_claim(first)[0] == read_claim(second)[0]) is same


@pytest.mark.parametrize(
    ("claim", "value"), [("C1 costs $1,200.50", 1200.5), ("t = -4", -4), ("C1", None), ("1e999", None)]
)
def test_a_claims_first_free_standing_number(claim, value):
    assert read_claim(claim)[1] == value


def test_a_megabyte_of_near_misses_is_read_to_its_end():
    # With a pattern that backtracks, either would outlast the suite's timeout.
    fields = {"confidence": "1" + " " * 1_000_000 + "x", "claim": "111," * 250_000 + "111x"}
    assert replay([{"belief": fields}]).summary.confidence is None
