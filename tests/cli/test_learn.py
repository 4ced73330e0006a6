import json
import subprocess
import sys
from random import Random

import pytest

from driftline.events.policy import Policy, PolicyError
from driftline.events.policy.risk_file import read_risk, with_risk
from tests.support import invoke
from tests.support.harness import write_turns
from tests.support.runs import call, replay, stored


def ticket(random, escalates):
    steps = [call("lookup", {"n": n}, random.random()) for n in range(random.randrange(1, 6))]
    ending = "I will transfer you to a colleague." if escalates else "Your booking has been changed."
    return [*steps, {"output": ending, "final": True}]


def learn(folder, *options, shuffled=False, count=120):
    """Most tickets that escalate fail, and few of the others."""
    random, turns, outcomes = Random(0), [], []
    for index in range(count):
        escalates = index % 3 == 0
        turns += [{"run_id": f"r{index}", "agent": "desk", **step} for step in ticket(random, escalates)]
        outcomes.append(random.random() < (0.15 if escalates else 0.9))
    if shuffled:
        random.shuffle(outcomes)
    write_turns(folder / "o.jsonl", [{"run_id": f"r{n}", "success": each} for n, each in enumerate(outcomes)])
    runs, model = write_turns(folder / "runs.jsonl", turns), folder / "model.json"
    result = invoke("learn", runs, "--outcomes", folder / "o.jsonl", "--out", model, *options)
    assert result.returncode == 0, result.stderr
    return " ".join(result.stdout.split()), model


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    said, path = learn(tmp_path_factory.mktemp("learned"))
    assert "gives a risk" in said
    return path


def scored(model, turns):
    return replay(turns, with_risk(Policy(), read_risk(model)).document, between=stored).summary


def test_the_risk_follows_what_failed_runs_share_and_says_so(model):
    bad, good = (scored(model, ticket(Random(1), escalates)) for escalates in (True, False))
    assert 0 < good.risk < 0.25 < 0.6 < bad.risk < 1
    text, weight = bad.risk_reasons[0]
    assert weight > 0 and text.startswith("words")
    assert (bad.findings, bad.status, bad.gate) == ([], "ok", "CONTINUE")


def test_an_audit_gives_each_run_its_risk_only_with_a_model(model, tmp_path):
    turns = [
        {"run_id": name, "agent": "desk", **step}
        for name in ("bad", "good")
        for step in ticket(Random(1), name == "bad")
    ]
    runs = write_turns(tmp_path / "runs.jsonl", turns)

    def risks(*options):
        lines = invoke("audit", runs, "--format", "json", *options).stdout.splitlines()
        return {run["run_id"]: run["risk"] for run in map(json.loads, lines)}

    assert risks() == {"bad": None, "good": None}
    risk = risks("--risk", model)
    assert 0 < risk["good"] < 0.25 < 0.6 < risk["bad"] < 1


def test_a_run_that_was_not_seen_or_is_of_another_system_has_no_risk(model):
    assert scored(model, [{"content": "missing"}]).risk is None
    assert scored(model, [{"output": "Hello.", "system": "other"}]).risk is None


@pytest.mark.parametrize(
    ("options", "why"), [({"shuffled": True}, "no better than chance"), ({"count": 15}, "needs 10 runs")]
)
def test_a_model_that_shows_nothing_admits_it_and_gives_no_risk(tmp_path, options, why):
    said, path = learn(tmp_path, **options)
    assert "uninformative" in said and why.split()[-1] in said
    assert scored(path, ticket(Random(1), True)).risk is None


def test_where_no_text_is_kept_the_model_has_no_words(model, tmp_path):
    private = {"privacy": {"keep_text": False}}
    with pytest.raises(PolicyError, match="the model reads text"):
        with_risk(Policy(private), read_risk(model))
    (tmp_path / "p.json").write_text(json.dumps(private))
    _, textless = learn(tmp_path, "--policy", tmp_path / "p.json")
    assert "transfer" in model.read_text() and "transfer" not in textless.read_text()


def test_a_file_that_is_no_model_is_refused(tmp_path):
    (tmp_path / "m").write_text('{"version": 2, "systems": {}}')
    with pytest.raises(PolicyError, match="not a model that `driftline learn` wrote: version"):
        read_risk(tmp_path / "m")


def test_scoring_loads_no_heavy_library(model):
    script = (
        "import sys, pathlib, driftline; from driftline.events.policy.risk_file import *;"
        f"risk = read_risk(pathlib.Path({str(model)!r}));"
        "watch = driftline.ResonanceCorridor(policy=with_risk(driftline.Policy(), risk)).watch();"
        "watch.turn('desk', output='Hello.'); assert watch.summary().risk and 'numpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
