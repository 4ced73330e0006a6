import asyncio

import msgspec
import pytest

from driftline.events.acts import Feedback, Halt, Outcome
from driftline.events.outputs import Sign
from driftline.explorer import follower as following
from driftline.explorer.causes import find_causes
from driftline.explorer.listing import RunQuery
from driftline.log.base import LogUnavailableError, Record
from tests.explorer.summaries import record, summary
from tests.support import async_wait_until


async def listed(index, **query):
    return [run.run_id for run, _ in (await index.page(RunQuery(**query))).runs]


async def test_open_findings_come_first_and_then_the_newest(index):
    runs = [
        summary("critical", 1, "critical"),
        summary("warning", 2, "warning"),
        summary("resolved", 3, "critical", resolved=True),
        summary("new", 5),
        summary("old", 4, status="unmeasured"),
    ]
    await index.add([record(run) for run in reversed(runs)])
    assert await listed(index) == [run.run_id for run in runs]
    assert await listed(index, sort="recent") == ["new", "old", "resolved", "warning", "critical"]


async def test_pages_cover_every_run_once_and_counts_ignore_the_status_filter(index):
    runs = [summary(f"run-{n}", status="ok" if n % 3 else "unmeasured") for n in range(627)]
    await index.add([record(run) for run in runs])
    pages = [await listed(index, limit=100, offset=start) for start in range(0, 800, 100)]
    assert sorted(run_id for page in pages for run_id in page) == sorted(run.run_id for run in runs)
    page = await index.page(RunQuery(status="unmeasured", limit=0))
    assert (page.total, page.standings["unmeasured"], page.standings["ok"]) == (209, 209, 418)


async def test_it_keeps_the_latest_summary_whole_and_skips_what_is_not_one(index):
    latest = summary("a", 2, "warning", confidence=0.1 + 0.2, corridor_breaches=("step_count",))
    junk = [Record(0, 0, 0.0, key, value) for key, value in ((b"x", b"{"), (None, b"\xff"), (b"gone", None))]
    await index.add([record(summary("a", 1)), record(summary("gone")), record(summary("expired", 1))])
    await index.add([record(latest), *junk])
    assert await index.get("a") == latest
    assert await listed(index) == ["a", "expired"]
    await index.forget_before(1.5)
    assert await listed(index) == ["a"]


async def test_signs_and_risk_order_the_runs_worth_reading(index):
    signs = [Sign(name, 1, "Why.") for name in "ab"]
    runs = [
        summary("two", 1, signs=signs, risk=0.1),
        summary("one", 2, signs=signs[:1]),
        summary("none", 3, risk=0.7),
    ]
    await index.add([record(run) for run in runs])
    assert await listed(index) == ["two", "one", "none"]
    assert await listed(index, sort="risk") == ["none", "two", "one"]


@pytest.mark.parametrize("acts_first", [True, False])
async def test_acts_hold_whether_they_are_read_before_or_after_their_run(index, acts_first):
    acts = [
        Halt(run_id="a"),
        Feedback(run_id="a", finding="f", state="acknowledged"),
        Feedback(run_id="a", finding="f", state="false"),
        Outcome(run_id="a", success=True),
        Halt(run_id="a", lift=True),
    ]
    steps = [lambda: index.add([record(summary("a", severity="critical"))])]
    steps += [lambda act=act: index.add_acts([record(act)]) for act in acts]
    for step in steps[1:] + steps[:1] if acts_first else steps:
        await step()
    run = await index.get("a")
    assert (run.findings[0].state, run.outcome, run.gate, run.acts) == ("false", True, "CONTINUE", acts)
    assert (await listed(index, standing="false"), await listed(index, standing="open")) == (["a"], [])
    found = await index.tables.call(find_causes, index.tables, None)
    assert found["kinds"] == [{"kind": "closure", "findings": 1, "judged": 1, "mistaken": 1}]


async def test_a_deleted_runs_acts_do_not_pass_to_the_next_of_its_id(index):
    await index.add_acts([record(Outcome(run_id="a", success=True)), Record(0, 1, 0.0, b"a", None)])
    await index.add([record(summary("a"))])
    assert (await index.get("a")).acts == []


async def test_an_id_used_again_keeps_its_earlier_run(index):
    earlier, later = summary("a", 1, "critical"), summary("a", 2, offset=9)
    shelved = Record(0, 0, 0.0, b"a\x000", msgspec.json.encode(earlier))
    await index.add([record(earlier), shelved])
    await index.add([record(later)])
    assert (await index.get("a"), await index.get("a", 0)) == (later, earlier)
    assert (await index.page(RunQuery())).runs == [(earlier, 0), (later, None)]
    (cause,) = (await index.tables.call(find_causes, index.tables, None))["causes"]
    assert (cause["runs"], cause["first"]["life"]) == (1, "0")
    await index.add([Record(0, 0, 0.0, shelved.key, None)])
    assert await index.lives("a") == [(later, None)]


async def test_a_cause_has_a_count_a_first_and_a_last(index):
    runs = [summary(f"run-{n}", 100 + n, "critical", resolved=n > 9) for n in range(300)]
    await index.add([record(run) for run in [*runs, summary("other", 1, "warning", kind="loop")]])
    await index.add([record(runs[0])])
    stuck, other = (await index.tables.call(find_causes, index.tables, None))["causes"]
    assert (stuck["runs"], stuck["open"], other["runs"]) == (300, 10, 1)
    assert [(stuck[end]["run_id"], stuck[end]["at"]) for end in ("first", "last")] == [
        ("run-0", 100),
        ("run-299", 399),
    ]
    assert await listed(index, cause=other["id"]) == ["other"]


async def test_a_twin_is_of_the_same_experiment_and_system(index):
    raw = summary("raw", 100, experiment="e", condition="raw")
    others = [
        summary("next", 103, experiment="e", condition="sanitized"),
        summary("late", 200, experiment="e", condition="sanitized"),
        summary("other-experiment", 101, experiment="f", condition="sanitized"),
        summary("other-system", 101, system="t", experiment="e", condition="sanitized"),
    ]
    await index.add([record(run) for run in (raw, *others)])
    assert [await index.twin(run) for run in (raw, *others)] == ["next", "raw", None, None, None]


async def test_the_follower_outlasts_an_outage_and_never_goes_back(index, monkeypatch):
    monkeypatch.setattr(following, "_RETRY_S", 0.01)
    records = [record(summary("a", turns=turns), offset) for offset, turns in enumerate((1, 2, 3))]
    repaired, replayed, resumed = asyncio.Event(), asyncio.Event(), asyncio.Event()

    class FailingLog:
        attempts = 0

        async def follow(self, stream):
            self.attempts += 1
            if self.attempts == 1:
                yield records[:2]
                yield []
            if not repaired.is_set():
                raise LogUnavailableError("the broker is down")
            yield records[:1]
            replayed.set()
            await resumed.wait()
            yield records[1:]
            yield []
            await asyncio.Event().wait()

    follower = following.Follower(FailingLog(), index)
    task = asyncio.create_task(follower.run())
    await async_wait_until(lambda: follower.problem == "the broker is down")
    assert follower.caught_up
    repaired.set()
    await replayed.wait()
    assert (await index.get("a")).turns == 2
    resumed.set()
    await async_wait_until(lambda: follower.problem is None)
    assert (await index.get("a")).turns == 3
    task.cancel()
