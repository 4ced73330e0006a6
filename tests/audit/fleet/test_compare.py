from random import Random

import pytest

from driftline.audit.fleet.compare import compare
from driftline.audit.fleet.facts import AMOUNTS, Mark, RunFacts
from driftline.audit.fleet.statistics import holm, share


def run(release, index=0, *, at=None, marks=(), success=None, tools=None, system="s", **amounts):
    values = tuple(amounts.get(name) for name in AMOUNTS)
    tags = {"release": release} if release else {}
    return RunFacts(
        f"{release}-{index}", system, at, None, tags, success, tuple(marks), values, tools or {}, 2
    )


def noisy(release, count, random, spend=1.0, stuck=0.04, succeed=0.7):
    return [
        run(
            release,
            index,
            marks=[Mark("loop", "ops", random.choice("ab"))] * (random.random() < 0.04)
            + [Mark("loop", "ship", "track")] * (random.random() < stuck - 0.04)
            + [Mark(f"sign_{n}") for n in range(8) if random.random() < 0.1],
            success=random.random() < succeed,
            turns=random.randrange(3, 40),
            tokens=spend * random.lognormvariate(9, 1),
            duration_s=random.expovariate(0.1),
        )
        for index in range(count)
    ]


def newer(runs, **options):
    return compare(runs, "release", **options)[1]


def measure(row, name):
    return next(each for each in row.measures if each.name == name)


def test_equal_groups_are_seldom_called_a_regression():
    random = Random(1)
    alarms = sum(
        bool(newer(noisy("v1", 100, random) + noisy("v2", 100, random)).regressed) for _ in range(60)
    )
    assert alarms <= 3


@pytest.mark.parametrize(
    ("change", "name"), [({"spend": 2}, "tokens"), ({"stuck": 0.29}, "loop"), ({"succeed": 0.3}, "success")]
)
def test_what_got_worse_is_named_and_the_other_way_round_is_better(change, name):
    random = Random(2)
    runs = noisy("v1", 100, random) + noisy("v2", 100, random, **change)
    assert (newer(runs).verdict, newer(runs).regressed) == ("worse", [name])
    older = compare(runs, "release", "v2")[0]
    assert (older.verdict, older.regressed, measure(older, name).verdict) == ("better", [], "better")


def test_a_regression_names_its_tool_its_agent_and_runs_that_show_it():
    random = Random(3)
    runs = noisy("v1", 100, random) + noisy("v2", 100, random, stuck=0.34)
    loops = measure(newer(runs), "loop")
    assert [(each.role, each.name) for each in loops.culprits] == [("tool", "track"), ("agent", "ship")]
    stuck = {each.run_id for each in runs if Mark("loop", "ship", "track") in each.marks}
    assert len(loops.examples) == 3 and stuck.issuperset(loops.examples)


def test_tool_errors_are_laid_to_the_tool_that_fails():
    def runs(release, errors):
        tools = {"read": (5, 1), "pay": (5, errors)}
        return [run(release, n, tools=tools, tool_errors=(1 + errors) / 10) for n in range(20)]

    (culprit,) = measure(newer(runs("v1", 0) + runs("v2", 3)), "tool_errors").culprits
    assert (culprit.name, culprit.baseline, culprit.value) == ("pay", 0, 3)


def test_a_handful_of_runs_decides_nothing():
    row = newer([run("v1", n) for n in range(50)] + [run("v2", n, marks=[Mark("loop")]) for n in range(4)])
    assert (row.verdict, row.regressed) == ("too few runs", [])


def test_a_trifle_is_no_regression_however_many_runs_show_it():
    runs = [
        run(name, n, tokens=base + n % 7) for name, base in (("v1", 1000), ("v2", 1020)) for n in range(2000)
    ]
    tokens = measure(newer(runs), "tokens")
    assert (tokens.verdict, tokens.p < 1e-6) == ("no clear change", True)


def test_the_baseline_is_each_systems_oldest_group_with_enough_runs():
    runs = [run("canary", at=1), run(None, at=0), run("v1", at=1, system="other")]
    runs += [run(name, n, at=at) for name, at in (("v10", 9), ("v9", 5)) for n in range(10)]
    assert [(row.system, row.group, row.verdict) for row in compare(runs, "release")] == [
        ("other", "v1", "baseline"),
        ("s", "canary", "too few runs"),
        ("s", "v9", "baseline"),
        ("s", "v10", "no clear change"),
        ("s", None, "not compared"),
    ]


def test_days_and_hours_are_in_utc():
    each = run("v1", at=1_767_229_199)
    assert (each.group("day"), each.group("hour")) == ("2026-01-01", "2026-01-01T00:00Z")


def test_the_interval_and_the_correction_have_their_textbook_values():
    assert share(0, 10) == pytest.approx((0, 0, 0.3085), abs=1e-4)
    assert share(5, 20) == pytest.approx((0.25, 0.0866, 0.4910), abs=1e-4)
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])
