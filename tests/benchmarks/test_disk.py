from benchmarks.speed.bench import Bench
from benchmarks.speed.builds import THIS_TREE
from benchmarks.speed.disk import RATIO, fill
from benchmarks.workloads import interleaved_beliefs, real_traces


async def disk_over_input(directory, events):
    return (await fill(Bench(directory, [THIS_TREE]), list(events), THIS_TREE))[RATIO]


async def test_belief_turns_take_little_more_than_their_own_size(tmp_path):
    assert await disk_over_input(tmp_path, interleaved_beliefs(50, 60)) <= 1.5


async def test_real_turns_take_well_under_their_own_size(tmp_path, corpus):
    assert await disk_over_input(tmp_path, real_traces(1)) <= 0.6
