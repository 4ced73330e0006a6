import orjson
import pytest

from driftline import ResonanceCorridor
from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy, PolicyError, load_policy
from driftline.gateway.intake import prepare
from tests.support.runs import call, findings, replay

LARGE_REFUND = 'turn.tool.name == "refund" && turn.tool.arguments.amount > 500'


def policy(when, privacy=None, **keys):
    return {"rules": [{"name": "mine", "when": when, **keys}], "privacy": privacy or {}}


def refund(amount, **arguments):
    return call("refund", {"amount": amount, **arguments}, "done")


def searches(count):
    return [turn for n in range(count) for turn in (call("search", n, n), call("read", n, -n))]


def logged(turns, rules):
    arrivals = (validate_turn({"run_id": "r1", "agent": "worker", **turn}) for turn in turns)
    return [orjson.loads(prepare(arrival, Policy(rules)).value) for arrival in arrivals]


def unjudged(summary):
    return [sign.message for sign in summary.signs if sign.name == "unjudged_rule"]


@pytest.mark.parametrize(
    ("when", "turns", "expected"),
    [
        (LARGE_REFUND, [refund(20), refund(500), refund(500.5), refund(1), refund(900)], [3, 5]),
        (LARGE_REFUND, [call("refund", '{"amount": 501}')], [1]),
        (
            LARGE_REFUND,
            ["Hello.", call("refund"), call("refund", "all"), refund(None), call("refund", [])],
            [],
        ),
        ('turn.tool.arguments.currency != "EUR"', [refund(1)], []),
        ('run.calls["search"] > 2', searches(6), [5]),
        ('turn.tool.name == "search" && run.calls["search"] > 2', searches(6), [5]),
        ("run.turns == 2 && run.tool_calls == 1 && run.tokens > 9", ["a", call("b", tokens=10)], [2]),
        ('run.tags.release == "v2" && turn.system == "default"', ["a", {"tags": {"release": "v2"}}], [2]),
        ('turn.output.matches("(?i)sorry")', ["Fine.", "So Sorry."], [2]),
        ("turn.output.sure > 0.9", ['{"sure": 0.5}', '{"sure": 1}'], [2]),
        ("turn.tool.result.rows.exists(row, row.late)", [call("q", 1, {"rows": [{"late": True}]})], [1]),
        ('turn["my_field"] == 1', [{"my_field": 1}], [1]),
    ],
)
def test_a_rule_matches_what_it_says_and_nothing_absent(when, turns, expected):
    assert [found.turn for found in findings("rule", turns, policy(when))] == expected
    assert unjudged(replay(turns, policy(when)).summary) == []


def test_each_rule_has_its_own_finding_name_severity_and_sentence():
    rules = [
        {"name": "large-refund", "when": LARGE_REFUND, "severity": "critical", "message": "Over 500."},
        {"name": "any-refund", "when": 'turn.tool.name == "refund"'},
    ]
    found = findings("rule", [refund(900)], {"rules": rules})
    assert [(each.name, each.severity, each.message) for each in found] == [
        ("large-refund", "critical", "Over 500."),
        ("any-refund", "warning", "worker, calling refund, matched the rule any-refund on turn 1."),
    ]
    assert found[0].id != found[1].id


def test_the_sdk_runs_the_same_rule_and_keeps_its_course():
    decision = (
        ResonanceCorridor(policy=policy(LARGE_REFUND, severity="critical")).watch().turn("a", **refund(900))
    )
    assert (decision.route, [found.name for found in decision.findings]) == ("continue", ["mine"])


@pytest.mark.parametrize(
    ("when", "turn", "why"),
    [
        (LARGE_REFUND, refund("900"), "not of the type"),
        ("turn.output", "words", "not of the type"),
        ("turn.input.all(a, turn.input.all(b, a + b >= 0))", {"input": list(range(200))}, "10,000 items"),
        ("turn.input.all(a, turn.output != a)", {"input": [1] * 5000, "output": "x" * 10**5}, "too large"),
        (LARGE_REFUND, call("refund", content="redacted"), "hidden or cut"),
    ],
)
def test_a_rule_that_cannot_judge_a_turn_says_so_and_stops_no_other(when, turn, why):
    rules = {"rules": [{"name": "mine", "when": when}, {"name": "next", "when": "run.turns == 1"}]}
    summary = replay([turn], rules).summary
    (message,) = unjudged(summary)
    assert message.startswith("The rule mine could not judge turn 1") and why in message
    assert [found.name for found in summary.findings] == ["next"]


@pytest.mark.parametrize("privacy", [{"keep_text": False}, {"redact": ["emails"]}])
def test_a_rule_sees_a_turn_before_redaction(privacy):
    rules = policy('turn.tool.arguments.to.endsWith("@rival.example")', privacy)
    turns = logged(
        [refund(1, to="ann@shop.example"), refund(1, to="bob@rival.example"), {"output": "Done."}], rules
    )
    assert b"rival" not in orjson.dumps(turns)
    summary = replay(turns, rules).summary
    assert ([found.turn for found in summary.findings], unjudged(summary)) == ([2], [])


def test_a_new_rule_says_which_past_turns_it_cannot_see():
    turns = logged([call("lookup", 1, 2), refund(900)], {"privacy": {"keep_text": False}})
    (message,) = unjudged(replay(turns, policy(LARGE_REFUND)).summary)
    assert "turn 2" in message


@pytest.mark.parametrize(
    ("when", "problem"),
    [
        ("turn.agent ==", "Syntax error.* at column 14"),
        ("trun.agent == 1", "undeclared reference to 'trun"),
        ("size(turn.output)", "true or false"),
        ("run.turn > 3", "run has no turn; did you mean turns"),
        ("turn.tool.args.a > 3", "turn.tool has no args; did you mean arguments"),
        ("turn.ouput == 3", "turn has no ouput; did you mean output"),
        ('turn.output.matches("(?=a)")', "not an RE2 pattern"),
        ("size([turn.output].map(a, a + a).map(a, a + a)) > 0", "only once"),
    ],
)
def test_a_rule_is_checked_on_loading_and_the_error_names_its_line(when, problem, tmp_path):
    (tmp_path / "p.yaml").write_text(
        f"rules:\n  - {{name: a, when: 'true'}}\n  - name: b\n    when: '{when}'\n"
    )
    with pytest.raises(PolicyError, match=rf"p\.yaml:4: rules\.1\.when: .*{problem}"):
        load_policy(tmp_path / "p.yaml")


def test_rules_that_could_never_work_together_are_refused():
    with pytest.raises(PolicyError, match="another rule is named a"):
        Policy({"rules": [{"name": "a", "when": "true"}] * 2})
    with pytest.raises(PolicyError, match="one rule cannot read both"):
        Policy(policy('run.turns > 3 && turn.output == "x"', {"keep_text": False}))
    assert Policy(policy('run.turns > 3 && turn.tool.name == "x"', {"keep_text": False}))
