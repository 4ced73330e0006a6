import json
from unittest.mock import AsyncMock

import msgspec
import pytest

from driftline.events.controls import Embedding, Expire, PolicyChange
from driftline.events.policy import Policy
from driftline.explorer import timeline as timelines
from driftline.explorer.timeline import Timelines
from driftline.gateway.refusal import RefusedError
from driftline.log.base import Entry, LogUnavailableError
from driftline.log.sqlite import SqliteLog
from driftline.observer.fold import FOLD_VERSION
from driftline.processor.enrich import control_entries
from driftline.processor.partition import Partition
from tests.explorer.runs import rising, steady


class Bench:
    """A log, the fold over it, and what a page would have been sent."""

    def __init__(self, directory):
        self.log = SqliteLog(directory)
        self.partition = Partition(0, Policy(), self.log.partition_for)
        self.timelines = Timelines(self.log)

    async def write(self, turns=(), controls=()):
        entries = [Entry(turn["run_id"].encode(), json.dumps(turn).encode()) for turn in turns]
        await self.log.append("turns", entries + control_entries(list(controls)))
        async for records in self.log.read("turns", 0, self.partition.position):
            self.partition.apply(records)

    async def read(self, run_id, cursor=0):
        """All rows since the cursor, and the last page."""
        run, rows = self.partition.located_summary(self.partition.table.get(run_id)), []
        while True:
            timeline = self.timelines.open(run)
            await timeline.catch_up(run)
            page = timeline.since(cursor)
            rows += [dict(zip(page.fields, json.loads(bytes(row)), strict=True)) for row in page.rows]
            cursor = page.cursor
            if not page.more:
                return rows, page


@pytest.fixture
async def bench(tmp_path):
    bench = Bench(tmp_path)
    yield bench
    bench.timelines.close()
    await bench.log.close()


def numbers(rows):
    return [row["turn"] for row in rows]


async def test_a_growing_run_sends_each_turn_once_and_in_order(bench, monkeypatch):
    monkeypatch.setattr(timelines, "_PAGE_TURNS", 150)
    turns = rising("a", 900)
    await bench.write([*turns[:700], turns[3], turns[701], *steady("b")])
    rows, page = await bench.read("a")
    assert numbers(rows) == list(range(1, 701))
    assert (rows[1]["confidence"], rows[1]["gist"]) == (0.44, "The cache misses 40 times a second")
    await bench.write(turns[700:])
    rows, page = await bench.read("a", page.cursor)
    assert numbers(rows) == list(range(701, 901))
    assert (await bench.read("a", page.cursor))[0] == []


async def test_a_cursor_holds_on_another_replica(bench):
    turns = rising("a", 30)
    await bench.write(turns[:10])
    _, page = await bench.read("a")
    await bench.write(turns[10:])
    bench.timelines.close()
    rows, _ = await bench.read("a", page.cursor)
    assert set(numbers(rows)) >= set(range(11, 31))


async def test_a_late_embedding_sends_its_turn_again(bench):
    await bench.write(steady("a", 3))
    _, page = await bench.read("a")
    await bench.write(controls=[Embedding(run_id="a", turn=2, agent="critic", semantic_drift=0.8)])
    (row,), _ = await bench.read("a", page.cursor)
    assert (row["turn"], row["semantic_drift"], row["corridor_breaches"]) == (2, 0.8, ["semantic_drift"])


async def test_each_turn_has_the_limits_that_were_in_force(bench):
    change = PolicyChange(
        partition=0, offset=2, fold_version=FOLD_VERSION, policy={"corridor": {"max_steps": 3}}
    )
    await bench.log.append("policies", [Entry(None, msgspec.json.encode(change))])
    await bench.write(steady("a", 4))
    rows, page = await bench.read("a")
    assert [page.rules[row["policy"]].limits["step_count"] for row in rows] == [64, 64, 3, 3]


async def test_a_run_whose_start_is_gone_says_so_instead_of_showing_wrong_signals(bench, monkeypatch):
    await bench.write(rising("a"))
    monkeypatch.setattr(bench.log, "bounds", AsyncMock(return_value=(5, 20)))
    rows, page = await bench.read("a")
    assert rows == []
    assert "Retention has removed the start" in page.notices[0]


async def test_an_id_used_again_shows_only_the_new_run(bench):
    await bench.write(rising("a", 9))
    await bench.read("a")
    await bench.write(controls=[Expire(run_id="a", arrivals=9)])
    await bench.write(steady("a", 2))
    rows, _ = await bench.read("a")
    assert [row["confidence"] for row in rows] == [0.5, 0.5]


async def test_an_outage_is_reported_and_then_made_good(bench, monkeypatch):
    async def down(*_):
        raise LogUnavailableError("the broker is down")

    await bench.write(steady("a", 5))
    with monkeypatch.context() as patch:
        patch.setattr(bench.log, "bounds", down)
        _, page = await bench.read("a")
    assert "the broker is down" in page.notices[0]
    rows, page = await bench.read("a", page.cursor)
    assert (len(rows), page.notices) == (5, [])


async def test_turns_that_could_not_be_kept_are_replayed_again(bench, monkeypatch):
    await bench.write(steady("a", 5))
    with monkeypatch.context() as patch:
        patch.setattr(timelines, "_SCHEMA", "")
        with pytest.raises(RefusedError, match="could not keep"):
            await bench.read("a")
    assert len((await bench.read("a"))[0]) == 5


async def test_a_run_past_the_limit_says_where_it_is_cut(bench, monkeypatch):
    monkeypatch.setattr(timelines, "MAX_TURNS", 7)
    await bench.write(steady("a"))
    rows, page = await bench.read("a")
    assert len(rows) == 7
    assert "first 7 turns" in page.notices[0]


@pytest.mark.parametrize(("limit", "value"), [("MAX_CACHED_RUNS", 2), ("MAX_CACHED_BYTES", 1)])
async def test_the_cache_drops_the_run_seen_longest_ago(bench, monkeypatch, limit, value):
    monkeypatch.setattr(timelines, limit, value)
    opened = {}
    for run_id in "abc":
        await bench.write(steady(run_id, 2))
        await bench.read(run_id)
        run = bench.partition.located_summary(bench.partition.table.get(run_id))
        opened[run_id] = bench.timelines.open(run)
    assert [timeline.closed for timeline in opened.values()] == [True, False, False]
    assert len((await bench.read("a"))[0]) == 2
