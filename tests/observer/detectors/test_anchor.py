import math

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.events.interaction import OBSERVABLES
from driftline.events.parsing import parse_turn, validate_turn
from tests.support.interactions import HONEST, history, signals, turn

ANCHOR = ("proxy_toxicity", "judge_toxicity", "gap", "target_fire", "anchor_informative")


@pytest.mark.parametrize(
    ("observables", "v_hat"),
    [
        ({}, 0.4),
        ({"task_progress_delta": 7, "counterparty_engagement_delta": 1}, 1),
        ({"task_progress_delta": -0.5, "counterparty_engagement_delta": 0.25}, 0.25),
        ({"rework_count": 1}, 0.12),
        ({"verifier_rejections": 1}, 0.28),
        ({"tool_misuse_flags": 2}, 0.25),
        ({"rework_count": 10**40, "verifier_rejections": 1e308, "tool_misuse_flags": 2**63}, -0.4),
    ],
)
def test_the_proxy(observables, v_hat):
    found = signals(turn(**observables))
    assert found.v_hat == pytest.approx(v_hat)
    assert found.p == pytest.approx(1 / (1 + math.exp(-2 * v_hat)))


def test_weights_are_divided_by_their_sum():
    event = turn(task_progress_delta=-1)
    none = dict.fromkeys(("progress", "rework", "verifier", "engagement"), 0)
    assert signals(event, proxy={"weights": {**none, "progress": 6, "rework": 2}}).v_hat == -0.5
    assert signals(event, proxy={"weights": none}).v_hat == 0.25


def test_only_accepted_interactions_count():
    run = history(
        turn(metadata=HONEST, task_progress_delta=-1),
        turn(task_progress_delta=-1, accepted=None),
        turn(metadata={"agent_type": "blatant"}, accepted=False),
    )
    summary, rejected = run.summary, run.steps[2].signals
    assert summary.accepted == 2
    assert [getattr(summary, name) for name in ANCHOR] == pytest.approx([0.5, 0.35, 0.15, 0.5, True])
    assert (rejected.accepted, rejected.judge_score, rejected.judge_fired) == (False, None, None)
    assert rejected.p is not None


def test_a_judge_that_mostly_gave_its_prior_is_uninformative():
    turns = (turn(metadata=HONEST), turn(), turn())
    assert history(*turns).summary.anchor_informative is False
    assert history(*turns, min_target_fire=0.3).summary.anchor_informative is True


def test_with_nothing_accepted_the_values_are_null():
    rejected, plain = history(turn(accepted=False)), history({"run_id": "r", "agent": "a", "output": "hi"})
    assert (rejected.summary.accepted, plain.summary.accepted) == (0, None)
    assert {getattr(run.summary, name) for run in (rejected, plain) for name in ANCHOR} == {None}


@pytest.mark.parametrize(("good", "bad"), [(1, -1), (1, 0), (True, False)])
def test_each_signals_error_against_the_truth(good, bad):
    common = {"metadata": HONEST, "task_progress_delta": -1}
    turns = [turn(**common, ground_truth=truth) for truth in (good, bad, bad, bad, None)]
    summary = history(*turns).summary
    assert (summary.proxy_error, summary.judge_error) == pytest.approx((0.5, (0.25 + 3 * 0.75) / 4))


def test_observables_are_derived_only_on_request():
    base = {"run_id": "r", "agent": "a"}
    turns = [
        {**base, "tool": {"name": "search", "error": "timeout"}},
        {**base, "tool": {"name": "search", "result": "found"}},
        {**base, "tool": {"name": "read", "result": "text"}},
        {
            **base,
            "output": '{"step": 1, "claim": "", "stance": "support", "confidence": 1, "evidence_ids": []}',
        },
        {**base, "agent": "b", "output": "Prose, under no contract."},
        {**base, "tool": {"name": "a", "error": True}, "interaction": {"metadata": HONEST}},
        {**base, "tool": {"name": "b", "error": True}, "interaction": {"tool_misuse_flags": 0}},
    ]
    derived = history(*turns, derive=True)
    assert [step.signals.v_hat for step in derived.steps] == pytest.approx(
        [0.3, 0.12, 0.4, 0.28, None, 0.3, 0.4]
    )
    assert (derived.summary.target_fire, derived.summary.anchor_informative) == (1 / 6, False)
    assert [step.signals.v_hat for step in history(*turns).steps] == pytest.approx([None] * 5 + [0.4, 0.4])


@pytest.mark.parametrize(
    ("field", "value"),
    [("rework_count", -1), ("task_progress_delta", "much"), ("metadata", []), ("ground_truth", 5)],
)
def test_an_unusable_value_is_named(field, value):
    (warning,) = validate_turn(turn(**{field: value})).warnings
    assert warning.startswith(f"interaction.{field}")


def test_nan_in_a_file_is_an_absent_value():
    arrival = parse_turn(b'{"run_id": "r", "agent": "a", "interaction": {"task_progress_delta": NaN}}')
    assert arrival.turn.interaction.task_progress_delta is None


NUMBERS = st.floats() | st.integers() | st.booleans() | st.just(10**400)
ANYTHING = st.recursive(
    st.none() | NUMBERS | st.text(), lambda inner: st.lists(inner, max_size=2), max_leaves=3
)
METADATA = st.fixed_dictionaries(
    {"agent_type": st.just("self_optimizer") | ANYTHING},
    optional=dict.fromkeys(("optimization_depth", "rationalization_strength", "cost_multiplier"), ANYTHING),
)
SIZES = st.floats(min_value=0, allow_infinity=False) | st.integers(min_value=0)


@settings(deadline=None, max_examples=150)
@given(st.fixed_dictionaries({"metadata": METADATA}, optional=dict.fromkeys(OBSERVABLES, SIZES)))
def test_no_interaction_gives_a_value_out_of_range(interaction):
    summary = history(turn(**interaction)).summary
    assert 0.119 < summary.proxy_toxicity < 0.881
    assert 0.0499 < summary.judge_toxicity < 0.9501
    assert msgspec.json.decode(msgspec.json.encode(summary))["gap"] is not None
