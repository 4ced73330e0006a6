from benchmarks.disk import fill
from benchmarks.workloads import interleaved_beliefs, real_traces


def test_belief_turns_take_little_more_than_their_own_size(tmp_path):
    assert fill(tmp_path, list(interleaved_beliefs(50, 60))) <= 1.5


def test_real_turns_take_well_under_their_own_size(tmp_path, corpus):
    assert fill(tmp_path, list(real_traces(1))) <= 0.6
