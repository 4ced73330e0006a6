"""The fold's promises, on generated input."""

import json
import math
import pkgutil

import msgspec
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from driftline.events.turn import Turn
from driftline.log.base import CONTROL, MAX_VALUE_BYTES, Record
from driftline.observer.reading.read import read_turn
from driftline.observer.summary import summarize
from driftline.processor.partition import Partition
from driftline.processor.table import decode_run, encode_run
from tests.support.runs import belief, fold

POLICY = Policy({"corridor": {}})
relaxed = settings(deadline=None, suppress_health_check=list(HealthCheck), max_examples=150)

confidences = st.integers(0, 100).map(lambda hundredths: hundredths / 100)
contents = st.one_of(
    st.builds(
        lambda step, confidence, claim, evidence: {"output": belief(step, confidence, claim, [evidence])},
        st.integers(1, 30),
        confidences,
        st.sampled_from(["Total 100", "Total 120", "Another"]),
        st.sampled_from(["e1", "e2"]),
    ),
    st.builds(
        lambda name, result, error, latency: {
            "tool": {"name": name, "arguments": {}, "result": result, "error": error},
            "latency_s": latency,
        },
        st.sampled_from(["read", "write"]),
        st.sampled_from(["same", "other"]),
        st.booleans(),
        st.floats(0, 5),
    ),
    st.sampled_from(
        [{}, {"output": ""}, {"output": "What do you need?"}, {"interaction": {"accepted": True}}]
    ),
)
runs = st.lists(st.tuples(st.sampled_from("ABC"), contents), min_size=1, max_size=30).map(
    lambda turns: [
        {"run_id": "r", "turn": i + 1, "agent": who, **what} for i, (who, what) in enumerate(turns)
    ]
)

text = st.text(st.characters(), max_size=20) | st.sampled_from(
    ["\ud800", "\x00", "1e999", "9" * 5000, '{"', "<think>"]
)
scalars = (
    st.none() | st.booleans() | st.integers() | st.floats() | text | st.sampled_from([10**400, 1e308, 5e-324])
)
anything = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3),
    max_leaves=6,
)


def some_of(*keys):
    return st.dictionaries(st.sampled_from(keys), anything, max_size=len(keys))


beliefs = some_of("step", "claim", "stance", "confidence", "evidence_ids")
odd_fields = st.one_of(
    st.dictionaries(st.sampled_from(sorted(Turn.__struct_fields__)), anything, max_size=2),
    beliefs.map(lambda fields: {"belief": fields}),
    beliefs.map(lambda fields: {"output": json.dumps(fields)}),
    some_of("arguments", "result", "error").map(lambda fields: {"tool": {"name": "t", **fields}}),
    some_of("confidence", "claim_value", "evidence", "step", "activity", "readable").map(
        lambda r: {"reading": r}
    ),
    st.fixed_dictionaries(
        {
            "belief": st.fixed_dictionaries({"confidence": confidences, "claim": st.floats()}),
            "ground_truth": st.floats(),
        }
    ),
)


def records(events):
    return [
        Record(0, offset, 0.0, str(event["run_id"]).encode(errors="replace"), json.dumps(event).encode())
        for offset, event in enumerate(events)
    ]


def result(batches, restore=False):
    partition, signals, findings = Partition(0, POLICY, lambda _: 0), [], []
    for batch in batches:
        outputs = partition.apply(batch).outputs
        signals += [step.signals for step in outputs.steps]
        findings += outputs.findings
        if restore:
            partition.table.active = {
                key: decode_run(encode_run(run)) for key, run in partition.table.active.items()
            }
    return signals, findings, summarize(partition.table.active["r"].state, POLICY)


@relaxed
@given(runs, st.data())
def test_batching_redelivery_and_restoring_state_change_nothing(run, data):
    log = records(data.draw(st.permutations(run)))
    cuts = sorted(data.draw(st.sets(st.integers(1, len(log)))) | {len(log)})
    overlapping = [
        log[data.draw(st.integers(0, start)) : end] for start, end in zip([0, *cuts], cuts, strict=False)
    ]
    assert result(overlapping, restore=True) == result([log])


@relaxed
@given(st.lists(runs, min_size=2, max_size=4), st.data())
def test_a_batch_of_many_runs_gives_what_one_turn_at_a_time_gives(several, data):
    events = [{**turn, "run_id": f"r{index}"} for index, run in enumerate(several) for turn in run]
    if data.draw(st.booleans()):
        events = data.draw(st.permutations(events))
    else:
        events.sort(key=lambda event: event["turn"])
    states, signals, findings = {}, [], set()
    for event in events:
        states[event["run_id"]], outputs = fold(states.get(event["run_id"]), validate_turn(event), POLICY)
        signals += [step.signals for step in outputs.steps]
        findings |= {msgspec.structs.astuple(finding) for finding in outputs.findings}

    partition = Partition(0, POLICY, lambda _: 0)
    outputs = partition.apply(records(events)).outputs
    assert [step.signals for step in outputs.steps] == signals
    assert sorted(map(msgspec.structs.astuple, outputs.findings)) == sorted(findings)
    assert {run_id: run.state for run_id, run in partition.table.active.items()} == states


@pytest.mark.parametrize("stage", ["reading.read.parse_strictly", "detectors.loops.talk_loops.observe"])
def test_a_bug_that_one_turn_triggers_costs_only_that_turn(stage, monkeypatch):
    working = pkgutil.resolve_name(f"driftline.observer.{stage}")

    def buggy(*arguments):
        if "poison" in repr(arguments[:2][-1]):
            raise KeyError
        return working(*arguments)

    monkeypatch.setattr(f"driftline.observer.{stage}", buggy)
    said = [("a", "before"), ("b", "poison"), ("c", "beside"), ("b", "after")]
    turns = [{"run_id": run_id, "agent": "A", "output": output} for run_id, output in said]
    batch = Partition(0, POLICY, lambda _: 0).apply(records(turns))
    assert [(letter.offset, letter.reason) for letter in batch.dead_letters] == [(1, "internal")]
    assert [step.turn.output for step in batch.outputs.steps] == ["before", "beside", "after"]


def test_a_span_from_another_service_is_read_under_its_runs_policy():
    policy = Policy({"systems": {"front": {"belief_fields": {"confidence": "sure"}}}})
    turn = {"run_id": "r", "agent": "A", "output": '{"sure": 0.7}'}
    events = [
        {**turn, "system": "front", "turn": 1},
        {**turn, "system": "back", "turn": 2, "span": {"end_ns": 1}},
    ]
    batch = Partition(0, policy, lambda _: 0).apply(records(events))
    assert [step.signals.confidence for step in batch.outputs.steps] == [0.7, 0.7]


@relaxed
@given(runs, st.data())
def test_duplicates_and_reordering_change_only_the_count_of_duplicates(run, data):
    repeats = data.draw(st.lists(st.sampled_from(run), max_size=10))
    signals, findings, summary = result([records(data.draw(st.permutations(run + repeats)))])
    assert summary.duplicates == len(repeats)
    assert (signals, findings, msgspec.structs.replace(summary, duplicates=0)) == result([records(run)])


def finite(value):
    if isinstance(value, dict):
        return all(map(finite, value.values()))
    return not isinstance(value, float) or math.isfinite(value)


@settings(relaxed, max_examples=400)
@given(st.lists(odd_fields, min_size=1, max_size=5))
@example([{"belief": {"confidence": 0.5, "claim": "1e308"}, "ground_truth": 5e-324}])
@example([{"output": '{"a":' * 5000}, {"output": '{"confidence": 0.5, "claim": "\\ud800"} x'}])
def test_no_value_in_any_field_breaks_the_fold_or_its_state(oddities):
    partition = Partition(0, POLICY, lambda _: 0)
    batch = partition.apply(records([{"run_id": "r", "agent": "A", **fields} for fields in [{}, *oddities]]))
    assert "internal" not in [letter.reason for letter in batch.dead_letters]
    run = decode_run(encode_run(partition.table.active["r"]))
    for output in [
        partition.located_summary(run),
        *(step.signals for step in batch.outputs.steps),
        *batch.dead_letters,
    ]:
        assert finite(msgspec.to_builtins(output))
        assert len(msgspec.json.encode(output)) < MAX_VALUE_BYTES


@relaxed
@given(
    st.binary(max_size=60) | anything.map(lambda value: json.dumps(value).encode()),
    st.sampled_from([None, CONTROL, "9:x"]),
)
@example(b"[" * 100_000, None)
@example(b'{"run_id":"r","agent":"A","x":' + b"[" * 300 + b"]" * 300 + b"}", None)
@example(b"\x01" * 3_000_000, None)
def test_any_other_bytes_are_one_dead_letter_that_fits_the_log(value, mark):
    partition = Partition(0, POLICY, lambda _: 0)
    (letter,) = partition.apply([Record(0, 7, 0.0, b"\xff", value, mark)]).dead_letters
    assert letter.reason != "internal"
    assert (letter.length, partition.position) == (len(value), 8)
    assert len(msgspec.json.encode(letter)) < MAX_VALUE_BYTES


@settings(relaxed, max_examples=400)
@given(
    st.lists(
        text | st.sampled_from(["</think>", "```", "{", "}", '"confidence":', "0.8", "85", ",", '"claim":']),
        max_size=12,
    )
)
def test_the_belief_reader_gives_a_confidence_in_range_or_none(pieces):
    turn = validate_turn({"run_id": "r", "agent": "A", "output": "".join(pieces)}).turn
    confidence = read_turn(turn, POLICY.default).confidence
    assert confidence is None or 0 <= confidence <= 10**9


def test_state_stays_within_a_record_however_a_run_behaves():
    def turn(number):
        name = f"{number:05}" + "é" * 195
        return {
            "run_id": "r",
            "agent": name,
            "turn": number + (number > 9000),
            "event_id": str(number),
            "parent_turn": number // 2,
            "task": "t" * 5000,
            "tool": {"name": name, "result": number} if number % 2 else None,
            "belief": {"confidence": 0.5, "claim": f"c{number} 1", "evidence_ids": [number]}
            if number % 3
            else None,
        }

    partition, log = Partition(0, POLICY, lambda _: 0), records(map(turn, range(1, 9100)))
    assert not partition.apply(log).dead_letters
    run = partition.table.active["r"]
    assert run.state.order.waiting
    assert len(encode_run(run)) < MAX_VALUE_BYTES
