"""No numbered turn is dropped, unless it is the same turn again."""

import json
import random
import time

import pytest

from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from driftline.log.base import MAX_VALUE_BYTES, Entry
from driftline.observer import recent
from driftline.observer.order import ordering, repeats
from driftline.processor.table import encode_run
from driftline.processor.timers import steady_time
from tests.observer.order.pace import IDLE_S, Live, audit, busy, exactly, found, stuck
from tests.support.runs import call, drifting, steady

ADMITTING = Policy().default


@pytest.mark.parametrize(
    ("first", "then"),
    [(busy([1, 2, 9000]), stuck(range(3, 15))), (busy([1, 10]), stuck(range(2, 10)))],
)
def test_late_turns_count(first, then):
    summary = Live().post(*first).wait(3).post(*then).summary
    assert exactly(summary) == exactly(*audit(first + then))
    assert (summary.status, summary.late) == ("alerting", len(then))


def test_an_early_turn_too_large_to_wait_costs_no_other():
    summary = Live().post(*busy([1]), *busy([9], input="x" * 700_000), *stuck(range(2, 9))).summary
    assert (summary.turns, summary.gaps, found(summary)) == (9, 0, [("loop", 5)])


def test_a_finding_that_late_turns_disprove_is_withdrawn():
    checks, edits = stuck(range(1, 9, 2)), busy(range(2, 9, 2))
    live = Live().post(*checks).wait(3)
    assert found(live.summary) == [("loop", 7)]
    live.restart().post(*edits)
    assert (live.summary.status, live.state.open_findings) == ("ok", [])


@pytest.mark.parametrize("seed", range(24))
def test_any_order_and_delay_of_numbered_turns_ends_as_the_audit_does(seed):
    chance = random.Random(seed)
    mixed = busy(range(1, 6)) + stuck(range(6, 10)) + busy(range(10, 14))
    turns = [drifting("r", 16), steady("r", 10), mixed][seed % 3]
    live, order = Live(), chance.sample(turns, len(turns))
    for turn in order + chance.sample(turns, 3):
        live.post(turn).wait(chance.choice([0, 3]))
        if chance.random() < 0.2:
            live.restart()
    summary, (expected,) = live.wait(3).summary, audit(turns)
    assert (summary.turns, summary.status, summary.duplicates) == (expected.turns, expected.status, 3)
    assert (summary.findings, summary.agents, summary.gaps) == (expected.findings, expected.agents, 0)
    live.assert_replays()


@pytest.mark.parametrize(
    ("first", "then"),
    [
        ({}, {}),
        ({"final": True}, {}),
        ({}, {"agent": "B"}),
        ({"event_id": "nightly"}, {"event_id": "nightly"}),
    ],
)
def test_numbers_that_start_again_are_new_turns(first, then):
    live = Live().post(*busy(range(1, 13), **first), *stuck(range(1, 13), **then))
    assert (live.summary.turns, live.summary.duplicates, found(live.summary)) == (24, 0, [("loop", 16)])
    assert live.post(*busy(range(1, 13), **first)).summary.duplicates == 12


def test_one_id_for_every_nights_run_is_no_loop_and_breaks_no_contract():
    live = Live()
    for night in range(6):
        live.post(*steady("r", 2, timestamp=night), *stuck([3], timestamp=night, final=True))
    assert (live.summary.turns, live.summary.status) == (18, "ok")


def test_a_turn_is_the_same_however_it_was_sent():
    turn = {"event_id": "e1", "output": "Hello."}
    live = Live().post(
        turn, turn | {"backfill": True, "tags": {"a": "b"}, "timestamp": 5}, turn | {"output": "Bye."}
    )
    assert (live.summary.turns, live.summary.duplicates) == (2, 1)


@pytest.mark.parametrize(("clock", "turns"), [(lambda n: 1.8e9 + n / 8, 2), (lambda _: 1.8e9, 4)])
def test_a_precise_time_tells_a_retry_of_turns_that_have_no_id(clock, turns):
    pair = [turn | {"turn": None, "timestamp": clock(n)} for n, turn in enumerate(stuck([1, 2]), 1)]
    assert Live().post(*pair).post(*pair).summary.turns == turns


@pytest.fixture
def short_memory(monkeypatch):
    monkeypatch.setattr(recent, "GENERATION", 128)
    monkeypatch.setattr(repeats, "MAX_BLOCKS", 32)


def admitted(order, turns):
    arrivals = (validate_turn({"run_id": "r", "agent": "A", **turn}) for turn in turns)
    return sum(len(ordering.admit(order, arrival, ADMITTING)) for arrival in arrivals)


@pytest.mark.parametrize("key", ["event_id", "turn"])
def test_a_run_far_longer_than_the_memory_of_single_turns_counts_once(key, short_memory):
    order, turns = ordering.Order(), [{key: n} for n in range(1, 2001)]
    assert admitted(order, turns) == 2000
    assert admitted(order, [*turns, {key: 2001}]) == 1
    assert (order.duplicates, len(order.blocks.digests) <= 32) == (2000, True)


def test_new_turns_behind_one_old_one_are_not_taken_for_a_resend(short_memory):
    live = Live().post(*busy(range(1, 401))).post(*busy([1]), *stuck(range(401, 406))).wait(7)
    assert (live.summary.turns, live.summary.duplicates, found(live.summary)) == (405, 1, [("loop", 404)])


def test_a_turn_that_names_no_system_joins_its_run():
    summary = Live().post(*busy([1], system="shop"), *stuck(range(2, 6))).summary
    assert (summary.system, found(summary)) == ("shop", [("loop", 5)])


def test_a_backfilled_run_that_goes_on_live_pages():
    live = Live().post(*stuck(range(1, 7), backfill=True), *stuck(range(7, 30)))
    assert [(each.turn, each.backfill) for each in live.state.open_findings] == [(4, True), (7, False)]


def test_gaps_and_late_turns_leave_the_state_within_a_record():
    live = Live()
    for start in range(1, 120, 40):
        live.post(*busy(range(start, start + 39), input="x" * 20_000)).wait(3)
        assert len(encode_run(live.partition.table.active["r"])) < MAX_VALUE_BYTES
    assert live.post(*busy(range(40, 120, 40))).summary.turns == 119


@pytest.mark.parametrize(
    ("events", "cause", "count"),
    [
        (busy([1, 2, 5]), "gap", 2),
        ([*busy([1, 2]), *[{"lost_turns": 7, "event_id": "n1"}] * 2], "lost", 7),
        ([*busy([1]), {"end_of_run": True, "lost_turns": 2}], "lost", 2),
        ([*busy([1, 2], system="a"), *busy([3], system="b")], "rejected", 1),
        ([*busy(range(1, 30)), {"content": "truncated"}], "truncated", 1),
        (stuck(range(1, 51), content="redacted"), "redacted", 50),
        ([{"tool": {"name": "t", "arguments": "__REDACTED__", "result": "__REDACTED__"}}] * 9, "redacted", 9),
        ([*busy(range(1, 30)), *[{"tool": {"name": "tail_log"}}] * 4], "hidden_calls", 4),
        ([*busy([1]), {}, {}], "unreadable", 2),
        ([{"call_started": True, "tool": {"name": "t"}}], "no_turns", 0),
    ],
)
def test_a_run_that_is_blind_says_why_and_is_not_ok(events, cause, count):
    summary = Live().post(*events).wait(3).summary
    assert (summary.status, [(each.cause, each.count) for each in summary.blind]) == (
        "unmeasured",
        [(cause, count)],
    )
    assert summary.blind[0].cure
    assert summary.blind == audit(events)[0].blind


def test_a_record_that_is_no_turn_makes_its_run_blind():
    live = Live().post(*busy([1])).append([Entry(b"r", b'{"run_id": "r", "agent": ')])
    assert [each.message for each in live.summary.blind] == ["1 turn could not be accepted"]


def test_a_run_is_ok_again_once_its_gap_is_filled():
    live = Live().post(*busy([1, 3]), {"end_of_run": True})
    assert live.summary.status == "unmeasured"
    summary = live.post(*busy([2])).summary
    assert (summary.status, summary.blind, summary.final) == ("ok", [], True)


def test_calls_whose_ids_are_beyond_64_bits_are_no_loop():
    calls = [call("fetch", {"id": 10**22 + n, "full": True}, "ok", run_id="r", agent="A") for n in range(6)]
    live = Live().append([Entry(b"r", json.dumps(each).encode()) for each in calls])
    assert (live.summary.turns, live.summary.status) == (6, "ok")


def test_setting_the_clock_moves_no_timer(monkeypatch):
    before = steady_time()
    monkeypatch.setattr(time, "time", lambda: before - 3600)
    assert steady_time() >= before


def test_a_clock_set_back_before_a_restart_stalls_nothing():
    live = Live().wait(3600).post(*stuck([1, 3, 4, 5]))
    live.time -= 3600
    assert found(live.restart().wait(3).summary) == [("loop", 5)]
    assert live.wait(IDLE_S).state.phase == "idle"
