import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.speed.bench import Bench
from benchmarks.speed.builds import THIS_TREE, BenchError, Build, of_commit
from benchmarks.speed.usage import metered

EARLIER = Build("earlier", Path(sys.executable))


def test_builds_take_turns_to_go_first_and_each_ratio_is_of_neighbours(tmp_path, capsys):
    rates, order = {THIS_TREE: [20, 90, 40], EARLIER: [10, 30, 40]}, []

    def trial(build):
        order.append(build)
        return {"Rate": rates[build].pop(0)}

    Bench(tmp_path, [THIS_TREE, EARLIER], repeats=3).measure("Load", trial)
    assert order == [THIS_TREE, EARLIER, EARLIER, THIS_TREE, THIS_TREE, EARLIER]
    assert capsys.readouterr().out == "| Load | Rate | 40 (20 to 90) | 30 (10 to 40) | 2 (1 to 3) |\n"


@pytest.mark.parametrize("fails", [False, True])
def test_builds_that_run_together_share_a_core_and_neither_waits_for_one_that_failed(tmp_path, fails):
    arrived, seen = [], []

    def trial(build):
        if fails and build == EARLIER:
            raise BenchError("it did not start")
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
            arrived.append(build)
            with metered(child.pid):
                seen.append((len(arrived), os.sched_getaffinity(child.pid)))
        return {"Rate": 1}

    bench, core = Bench(tmp_path, [THIS_TREE, EARLIER], together=True), {max(os.sched_getaffinity(0))}
    if fails:
        with pytest.raises(BenchError, match="did not start"):
            bench.measure("Load", trial)
    else:
        bench.measure("Load", trial)
    assert seen == ([(1, core)] if fails else [(2, core)] * 2)


def test_an_inherited_path_does_not_reach_another_build(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert str(tmp_path) not in EARLIER.run_python("-c", "import sys; print(sys.path)")


def test_a_build_that_would_run_another_driftline_is_refused(tmp_path):
    assert THIS_TREE.package() == THIS_TREE.source / "driftline"
    with pytest.raises(BenchError, match="would run the driftline in"):
        Build("empty", Path(sys.executable), tmp_path).package()


def test_an_unknown_commit_is_named():
    with pytest.raises(BenchError, match="there is no commit no-such-thing"):
        of_commit("no-such-thing")
