import json
from random import Random

import pytest

from driftline.audit.calibration.fit import calibrate_systems, profile_runs
from driftline.audit.calibration.policy_file import render_policy
from driftline.audit.calibration.tolerance import fit_limits, runs_needed
from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy, load_policy
from tests.support import invoke
from tests.support.runs import call, finding

SIGNALS = "abcdef"


def good_run(random, run_id, system="support"):
    return [
        call(
            random.choice("abcdef"), n, n, run_id=run_id, system=system, agent="a", latency_s=random.random()
        )
        for n in range(random.randint(5, 30))
    ]


def good_runs(count, system="support"):
    random = Random(count)
    return [good_run(random, f"{system}-{index}", system) for index in range(count)]


def lines(runs):
    return "".join(json.dumps(turn) + "\n" for run in runs for turn in run)


def loaded(text, directory):
    (directory / "fitted.yaml").write_text(text)
    return load_policy(directory / "fitted.yaml")


def fitted(runs, directory, base=None):
    profiles = profile_runs((validate_turn(turn) for run in runs for turn in run), Policy(base))
    return loaded(render_policy(calibrate_systems(profiles.values(), 0.05), Policy(base)), directory)


@pytest.mark.parametrize(("runs", "low", "high"), [(119, 0.04, 0.056), (400, 0.04, 0.056), (30, 0.02, 0.09)])
def test_the_rate_holds_over_six_signals_together(runs, low, high):
    random = Random(1)

    def peaks():
        shared = random.expovariate(1)
        return {name: shared * index + random.expovariate(1) for index, name in enumerate(SIGNALS)}

    unseen, breaches, trials = [peaks() for _ in range(20_000)], 0, 100
    for _ in range(trials):
        limits = fit_limits([peaks() for _ in range(runs)], SIGNALS, 0.05)
        breaches += sum(
            any(run[name] > limits[name] for name in SIGNALS) for run in random.sample(unseen, 400)
        )
    assert low < breaches / trials / 400 < high


def test_each_signal_takes_its_share_of_runs():
    assert [runs_needed(1, 0.05), runs_needed(6, 0.05), runs_needed(3, 0.01)] == [19, 119, 299]


def test_it_prints_a_commented_policy_for_each_system(tmp_path):
    runs = good_runs(200) + good_runs(5, "billing")
    done = invoke("calibrate", "-", "--false-page-rate", "5%", input=lines(runs))
    assert done.returncode == 0, done.stderr
    assert "billing: too few runs" in done.stderr
    assert "support" not in done.stderr
    assert "# A new run like them breaches it with a chance of at most 5 %." in done.stdout
    policy = loaded(done.stdout, tmp_path)
    assert policy.default.corridor is None
    assert policy.systems["support"].corridor.max_semantic_drift is None
    assert 0 < sum(finding("corridor", run, policy.document) is not None for run in runs[:200]) <= 10
    assert not any(finding("corridor", run, policy.document) for run in runs[200:])
    assert finding("corridor", runs[0] * 10, policy.document) is not None


def test_the_rest_of_a_given_policy_is_kept(tmp_path):
    base = {
        "closure": {"min_rise": 0.2},
        "systems": {
            "support": {"objective": "composite", "corridor": {"max_steps": 1, "on_violation": "human"}},
            "other": {"contract": "none"},
        },
    }
    policy = fitted(good_runs(3), tmp_path, base)
    support = policy.systems["support"]
    assert (support.closure.min_rise, support.objective) == (0.2, "composite")
    assert (support.corridor.on_violation, support.corridor.max_steps > 5) == ("human", True)
    assert policy.systems["other"].contract == "none"


@pytest.mark.parametrize("system", ["no", "007", 'a: "b" # c', "two\nlines", "счёт 🧾", "\x1b[31m", "\u2028"])
def test_any_systems_name_survives(system, tmp_path):
    assert list(fitted(good_runs(1, system), tmp_path).systems) == [system]


def test_a_tool_that_good_runs_wait_on_gets_a_budget(tmp_path):
    runs = [[call("job_status", 1, "running", run_id=f"r{polls}", agent="a")] * polls for polls in (2, 6, 9)]
    assert fitted(runs, tmp_path).systems["default"].loops.polling_tools == {"job_status": 18}
    assert fitted(runs[:2], tmp_path).systems["default"].loops.polling_tools == {}


@pytest.mark.parametrize("rate", ["5", "nan", "often"])
def test_a_rate_that_is_no_share_is_refused(rate):
    done = invoke("calibrate", "-", "--false-page-rate", rate, input=lines(good_runs(1)))
    assert (done.returncode, done.stdout) == (2, "")
    assert "--false-page-rate" in done.stderr
