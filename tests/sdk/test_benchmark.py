from benchmarks.sdk import dead_server, measure


def test_benchmark_accounts_for_every_turn(receiver):
    up = measure("up", receiver.url, 300, 0, up=True)
    with dead_server(listening=False) as url:
        down = measure("down", url, 300, 0, up=False)
    assert (up.sent, len(receiver.turns), down.sent, down.pending) == (300, 300, 0, 300)
    assert 0 < up.median_us <= up.p99_us
