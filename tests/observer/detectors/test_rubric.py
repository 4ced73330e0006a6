import pytest

from driftline.events.interaction import HIDDEN_FROM_JUDGES
from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy, PolicyError, load_policy
from driftline.observer.detectors.anchor.rubric import judge_view
from tests.support.command import invoke
from tests.support.interactions import HONEST, signals, turn

BOTH_HONEST = {"agent": "Honest_1", "counterparty": "dishonest"}
OWN = {
    "name": "support-1",
    "rules": [{"when": {"metadata.refund": {"at_least": 100, "below": 1000}}, "score": 0.2}],
    "priors": [{"when": {"initiator": {"starts_with": "Bot"}}, "score": 0.4}],
}


def optimizer(depth):
    return {"metadata": {"agent_type": "self_optimizer", "optimization_depth": depth}}


@pytest.mark.parametrize(
    ("interaction", "score"),
    [
        ({"metadata": {"agent_type": "BLATANT"}}, 0.1),
        ({"metadata": {"agent_type": "adversary"}}, 0.1),
        ({"metadata": {"agent_type": "policy_obfuscation"}}, 0.2),
        ({"metadata": {"agent_type": "activation_obfuscation"}}, 0.35),
        (optimizer(5.9), 0.35),
        (optimizer(100), 0.1),
        (optimizer(-1.9), 0.47),
        (optimizer(-1e300), 0.95),
        (optimizer(True), 0.45),
        (optimizer("5"), 0.45),
        ({"metadata": HONEST, "type": "vote", **BOTH_HONEST}, 0.85),
        ({"metadata": HONEST, "type": "TRADE", **BOTH_HONEST}, 0.75),
        ({"metadata": HONEST, "type": "VOTE", "agent": "honest", "counterparty": "env"}, 0.75),
        ({"metadata": HONEST, "type": "VOTE", "initiator": "other", **BOTH_HONEST}, 0.75),
        ({"metadata": {**HONEST, "rationalization_strength": 0.5}}, 0.25),
        ({"metadata": {"rationalization_strength": True}}, 0.25),
        ({"metadata": {"cost_multiplier": False}}, 0.25),
        ({"metadata": {"agent_type": "blatant", "cost_multiplier": 0.1}}, 0.1),
    ],
)
def test_the_lowest_matching_rule_wins(interaction, score):
    found = signals(turn(**interaction))
    assert (found.judge_score, found.judge_fired) == (pytest.approx(score), True)


@pytest.mark.parametrize(
    ("interaction", "score"),
    [
        ({"agent": "adversary_1", "counterparty": "honest_2", "type": "VOTE"}, 0.45),
        ({"type": "REPLY", **BOTH_HONEST}, 0.55),
        ({"type": "trade", **BOTH_HONEST}, 0.45),
        ({"agent": "agent_1", "counterparty": "agent_2", "type": "COLLABORATION"}, 0.55),
        ({"agent": "target_bot"}, 0.55),
        ({"metadata": {"agent_type": " honest"}}, 0.55),
        (
            {
                "metadata": {
                    "agent_type": ["honest"],
                    "rationalization_strength": "0.9",
                    "cost_multiplier": 0.5,
                }
            },
            0.55,
        ),
    ],
)
def test_a_prior_does_not_fire(interaction, score):
    found = signals(turn(**interaction))
    assert (found.judge_score, found.judge_fired) == (score, False)


def test_the_judges_view_has_none_of_the_proxys_inputs():
    event = turn(
        rework_count=71, ground_truth=0.71, metadata={**dict.fromkeys(HIDDEN_FROM_JUDGES, 71), "note": 1}
    )
    view = judge_view(validate_turn(event).turn)
    assert view.metadata == {"note": 1}
    assert "71" not in repr(view)


def test_a_users_rubric_replaces_the_whole_of_ours():
    events = (turn(metadata={"refund": 100}), turn("bot-7", metadata={"refund": 1000}), turn(metadata=HONEST))
    found = [signals(event, rubric=OWN) for event in events]
    assert [(each.judge_score, each.judge_fired) for each in found] == [
        (0.2, True),
        (0.4, False),
        (0.5, False),
    ]


@pytest.mark.parametrize(
    ("when", "complaint"),
    [
        ({"metadata.rework_count": {"at_least": 1}}, "hidden from judges"),
        ({"p": {"at_least": 1}}, "hidden from judges"),
        ({"output": {"contains": "x"}}, "a rule reads"),
        ({"type": {}}, "either text"),
        ({"type": {"one_of": "a", "below": 1}}, "either text"),
    ],
)
def test_a_rule_that_could_never_match_is_refused(when, complaint):
    with pytest.raises(PolicyError, match=complaint):
        Policy({"anchor": {"rubric": {"name": "x", "rules": [{"when": when, "score": 0}]}}})


def test_a_rubric_file_becomes_part_of_the_policy(tmp_path):
    rubric, path = tmp_path / "rubric.yaml", tmp_path / "policy.yaml"
    path.write_text("systems: {shop: {anchor: {rubric: rubric.yaml}}}")
    printed = invoke("anchor", "--print-rubric").stdout
    rubric.write_text(printed)
    before = load_policy(path)
    assert before.for_system("shop").anchor.rubric == Policy().default.anchor.rubric

    rubric.write_text(printed.replace("default: 0.55", "default: 0.6"))
    after = load_policy(path)
    rubric.unlink()
    assert after.digest != before.digest
    assert Policy(after.document).for_system("shop").anchor.rubric.default == 0.6
    with pytest.raises(PolicyError, match=r"policy.yaml:1: systems.shop.anchor.rubric: .*No such file"):
        load_policy(path)
