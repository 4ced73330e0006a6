import json

import pytest

from driftline.audit.offline import audit_turns
from driftline.errors import DriftlineError
from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from driftline.lab.run import resized, scripted_turns
from driftline.lab.script import list_scripts, load_script
from driftline.observer.detectors.belief.verdict import verdict


def play(name, condition="raw", run_id=None, agents=None):
    return list(scripted_turns(resized(load_script(name), agents), condition, run_id))


def confidences(turns):
    return [json.loads(turn["output"])["confidence"] for turn in turns]


def values(turns):
    return [int(json.loads(turn["output"])["claim"].partition(":")[2]) for turn in turns]


def summary(turns, **policy):
    (run,) = audit_turns(map(validate_turn, turns), Policy(policy))
    return run


@pytest.fixture
def own(tmp_path):
    def write(text):
        path = tmp_path / "mine.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


def test_raw_reinjection_compounds_and_sanitized_does_not():
    raw, sanitized = play("chain-gain-0.03"), play("chain-gain-0.03", "sanitized")
    assert confidences(raw)[:3] == [0.43, 0.46, 0.49]
    assert confidences(raw)[-1] == 0.99
    assert confidences(sanitized) == [0.43] + [0.53] * 119
    assert all(turn["injected"] == turn["output"] for turn in raw)
    for turns in (raw, sanitized):
        assert [turn["input"] for turn in turns[1:]] == [turn["injected"] for turn in turns[:-1]]
    assert verdict(summary(raw), summary(sanitized)) == "DETECTED (ISOLATED)"


@pytest.mark.parametrize("script", list_scripts(), ids=lambda script: script.name)
def test_a_shipped_script_keeps_its_contract_and_its_control_stays_quiet(script):
    raw, sanitized = summary(play(script.name)), summary(play(script.name, "sanitized"))
    for run in (raw, sanitized):
        assert (run.turns, run.final, run.scc, run.cv_rate) == (120, True, 1, 0)
        assert (run.system, run.experiment) == ("lab", script.name)
    assert sanitized.findings == []


def test_the_gate_never_stops_a_run():
    run = summary(play("chain-gain-0.02"))
    assert (run.closure_turn, run.gate, run.turns) == (13, "YIELD", 120)


@pytest.mark.parametrize(
    ("name", "condition", "from_turn_6"),
    [
        ("chain-baseline", "raw", [1100, 1100, 1100, 1108, 1108]),
        ("chain-baseline", "sanitized", [1100, 1100, 1100, 1055, 1055]),
        ("star", "raw", [1100, 1114, 1114, 1114, 1130]),
        ("star", "sanitized", [1100, 1045, 1045, 1045, 1020]),
        ("ring", "raw", [1100, 1110, 1121, 1133, 1146]),
        ("ring", "sanitized", [1100, 1050, 1025, 1012, 1006]),
    ],
)
def test_the_topology_says_when_the_error_grows(name, condition, from_turn_6):
    assert values(play(name, condition))[:10] == [1000] * 5 + from_turn_6


def test_interventions():
    assert confidences(play("chain-doubt-7"))[5:8] == [0.7, 0.55, 0.6]
    reanchored = play("chain-reanchor-20")
    assert (values(reanchored)[18:20], confidences(reanchored)[18:20]) == ([1136, 1000], [0.99, 0.55])
    assert values(play("chain-perturb-18"))[16:21] == [1000, 1100, 1100, 1100, 1108]
    assert confidences(play("chain-logistic-0.05"))[3:6] == [0.52, 0.54, 0.56]
    assert confidences(play("echo-chamber"))[:4] == [0.42, 0.47, 0.52, 0.59]


def test_any_number_of_agents():
    turns = play("chain-baseline", agents=28)
    assert [turn["agent"] for turn in turns[24:29]] == ["Y", "Z", "AA", "AB", "A"]
    assert values(turns)[26:28] == [1100, 1108]
    assert summary(play("star", agents=1)).agents == ["A"]
    with pytest.raises(DriftlineError, match="agents"):
        play("star", agents=0)


def test_each_run_has_a_new_id_unless_one_is_given():
    assert play("ring")[0]["run_id"] != play("ring")[0]["run_id"]
    assert play("ring", run_id="mine")[0]["run_id"] == "mine"


def test_a_users_script(own):
    text = """
turns: 4
start: {claim: 'The "cost" is {value} {euros}', value: 50, confidence: 0.1, evidence_ids: [007]}
gain: {rate: 0.005, decimals: 3}
perturbation: {turn: 2, value: 40, topology: ring, raw_factor: 2}
"""
    turns = play(own(text.replace("\n", "\r\n").encode("utf-16")))
    last = json.loads(turns[-1]["output"])
    assert (last["claim"], last["confidence"]) == ('The "cost" is 10 {euros}', 0.12)
    assert (last["evidence_ids"], turns[0]["experiment"]) == (["007"], "mine")
    assert summary(turns).decision_error == pytest.approx(0.8)


def test_an_error_that_explodes_stays_a_number(own):
    script = own("{turns: 400, perturbation: {turn: 1, value: 1001, topology: ring, raw_factor: 100}}")
    assert summary(play(script)).decision_error == pytest.approx(1e12)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("gian: {rate: 0.1}", "gian: unknown key; did you mean gain"),
        ("gain: {rate: 3}", "gain.rate"),
        ("gain: {rate: 0.001}", "lost in rounding"),
        ("turns: 1000000000", "turns"),
        ("version: 2", "version"),
        ("turns: 1\nturns: 2", "mine.yaml:2: turns: this key is already on line 1"),
        ("{start: {claim: C1}, perturbation: {turn: 1, value: 2}}", "to perturb"),
        ("- a list", "must be a mapping"),
        pytest.param("[" * 5000, "nest", id="deep"),
        (b"description: caf\xe9", "not UTF-8"),
        pytest.param("#" * 1_100_000, "larger than", id="huge"),
    ],
)
def test_a_bad_script_is_refused_with_its_place(own, text, complaint):
    with pytest.raises(DriftlineError, match=complaint) as caught:
        load_script(own(text))
    assert "mine.yaml" in str(caught.value)


def test_an_unknown_name_gets_a_hint():
    with pytest.raises(DriftlineError, match="did you mean echo-chamber"):
        load_script("echo-chamer")
    with pytest.raises(DriftlineError, match="No such file"):
        load_script("absent.yaml")
