import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.events.parsing import validate_turn
from driftline.events.policy import SystemPolicy
from driftline.events.reading import Reading
from driftline.observer.reading.read import read_turn
from tests.support.runs import call

ONE_ID, OTHER_ID = "3f2b8c1e-9a4d-4e6f-8b1a-2c3d4e5f6a7b", "a1b2c3d4-0000-4abc-9def-0123456789ab"


def read(turn):
    return read_turn(validate_turn({"run_id": "r", "agent": "a", **turn}).turn, SystemPolicy())


def results_match(template, one, other):
    first, second = (read(call("t", {}, template.replace("@", value))).activity for value in (one, other))
    return first.result == second.result


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("empty at @", "2026-03-01T23:59:59.123Z", "2026-03-02T00:00:01+02:00"),
        ("[@] no news", "9:59:58", "10:00:03"),
        ("not ready at @", "2026-03-01 10:00:00", "2026-03-01 10:00:05"),
        ("Date: Sun, 01 Mar 2026 @ GMT", "10:00:00", "10:00:07"),
        ('{"state": "empty", "ts": @}', "1", "1772359200.25"),
        ('{"state": "empty", "timestamp": @}', "9", "10"),
        ('{"state": "empty", "updatedAt": @}', "1772359200000", "1772359205000"),
        ('{"state": "empty", "time": "@"}', "10:01", "10:02"),
        ('{"ready": false, "requestId": "@"}', "abc", "xyz"),
        ('{"text": "{\\"request_id\\": \\"@\\"}"}', "abc", "xyz"),
        ("{'state': 'empty', 'trace_id': '@'}", "abc", "xyz"),
        ("denied, X-Request-Id: @", "7", "k9"),
        ("denied (request id @)", "ab12", "cd34"),
        ("denied req_@", "8fK2", "p01Q"),
        ("denied, ref @", ONE_ID, OTHER_ID),
        ("denied, ref @", ONE_ID.replace("-", ""), OTHER_ID.replace("-", "")),
        ("<Socket object at 0x@>", "7f3a2c1b9d00", "7f3a2c1c0e80"),
        ("3 failed in @s", "0.31", "12.07"),
        ("empty (@ ms)", "9", "120"),
        ('{"state": "running", "elapsed_s": @}', "5", "10.5"),
        ('{"state": "empty", "duration": "@ms"}', "5", "11"),
        ("busy, attempt @", "1", "2"),
        ("crashed, pid=@", "4711", "4712"),
    ],
)
def test_what_differs_on_every_call_is_ignored(template, one, other):
    assert results_match(template, one, other)


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("@% done", "10", "20"),
        ("@ failed in 0.31s", "3", "2"),
        ("ETA @", "00:01:30", "00:01:20"),
        ("running (@s remaining)", "30", "20"),
        ("running, @ left", "00:01:30", "00:01:20"),
        ("ready in @s", "30", "20"),
        ('{"remaining_time": @}', "30", "20"),
        ('{"estimated_time_s": @}', "30", "20"),
        ("synced up to @", "2026-03-01T10:00:00Z", "2026-03-01T11:00:00Z"),
        ('{"next_cursor": "@"}', ONE_ID, OTHER_ID),
        ('{"order_id": @}', "1772359200", "1772359201"),
        ('{"id": @}', "1", "2"),
        ('{"results": @}', "1", "2"),
        ("p99 latency is @ms", "120", "340"),
        ("due on @", "2026-03-01", "2026-03-02"),
        ("@", "2026-03-01T10:00:00Z", "2026-03-01T11:00:00Z"),
        ("x" * 1_500_000 + "@" + "x" * 1_500_000, "1", "2"),
    ],
    ids=lambda value: value[:30],
)
def test_what_can_show_progress_is_kept(template, one, other):
    assert not results_match(template, one, other)


def test_a_timestamp_at_the_edge_of_a_huge_result_is_ignored():
    assert results_match("[@] " + "log line\n" * 350_000, "9:59:58", "10:00:03.5")


def test_json_is_one_value_however_it_is_written():
    value = {"b": [1, {"d": 2, "c": 3}], "a": "é"}
    spellings = (value, json.dumps(value), json.dumps(value, sort_keys=True, indent=2, ensure_ascii=False))
    assert (
        len({(a.call, a.result) for a in (read(call("t", each, each)).activity for each in spellings)}) == 1
    )


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ({"q": 1, "request_id": "a"}, {"q": 1, "request_id": "b"}, True),
        ({"q": 1, "timestamp": "2026-03-01T10:00:00Z"}, {"q": 1, "timestamp": "2026-03-02 11:00:00"}, True),
        ({"request_id": "a"}, {"request_id": "b"}, False),
        ({"q": 1, "id": ONE_ID}, {"q": 1, "id": OTHER_ID}, False),
        ({"q": 1, "start": "2026-03-01T10:00:00Z"}, {"q": 1, "start": "2026-03-01T11:00:00Z"}, False),
    ],
)
def test_arguments_lose_only_what_is_labelled_as_the_requests_own(one, other, same):
    assert (read(call("t", one, "ok")).activity.call == read(call("t", other, "ok")).activity.call) is same


_PIECES = st.sampled_from(
    ["request_id", "=", ":", '"', "10:00:00", " in 3s", "{", "}", "[", "]", ONE_ID, "\ud800"]
)
_TEXT = st.lists(st.text(max_size=5) | _PIECES, max_size=20).map("".join)
_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | _TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=100, deadline=None)
@given(_TEXT, _JSON, _JSON, _JSON)
def test_any_turn_gives_a_reading_that_the_log_accepts(output, arguments, result, error):
    for turn in ({"output": output, "input": arguments}, call("t", arguments, result, error)):
        reading = read(turn)
        assert msgspec.convert(json.loads(json.dumps(msgspec.to_builtins(reading))), Reading) == reading


@pytest.mark.parametrize("piece", ["[", "0", "0:", "id=", "time ", "req_", "in 0.", "字"])
def test_megabytes_of_one_piece_are_read(piece):
    text = piece * (3_000_000 // len(piece))
    assert read(call("t", text, text)).activity.call is not None
    assert read({"output": text}).activity.words is not None


def test_json_too_deep_to_sort_is_compared_as_text():
    assert not results_match("[" * 600 + "@" + "]" * 600, "1", "2")
