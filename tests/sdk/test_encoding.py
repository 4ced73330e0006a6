import dataclasses
import datetime
import enum
from collections import namedtuple
from decimal import Decimal
from pathlib import PurePosixPath

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from driftline.events.parsing import parse_turn
from driftline.sdk.encoding import encode_event


class Answer(BaseModel):
    confidence: float


@dataclasses.dataclass
class Box:
    value: object


class Unprintable:
    def __repr__(self):
        raise RuntimeError


def through(value):
    event = {"run_id": "r", "agent": "a", "tool": {"name": "t", "result": value}}
    return parse_turn(encode_event(event)).turn.tool.result


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (Answer(confidence=0.5), {"confidence": 0.5}),
        (Box("\ud800"), {"value": "\ufffd"}),
        ({2, 1}, [1, 2]),
        (b"caf\xc3\xa9\xff", "café\\xff"),
        (Decimal("0.85"), 0.85),
        (PurePosixPath("a/b"), "a/b"),
        (datetime.date(2026, 1, 2), "2026-01-02"),
        (enum.Enum("Colour", {"RED": "red"}).RED, "red"),
        (namedtuple("Point", "x y")(1, 2), [1, 2]),
        (KeyError("job"), "KeyError: 'job'"),
        ({(1, 2): float("nan"), 3: 2**70}, {"[1,2]": None, "3": str(2**70)}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_without_a_json_form_get_a_readable_one(value, expected):
    assert through(value) == expected


def test_hostile_values_still_make_a_turn():
    cycle = {"name": "kept"}
    cycle["self"] = cycle
    assert through(cycle) == {"name": "kept", "self": "..."}
    assert "Unprintable" in through(Unprintable())
    deep = []
    for _ in range(5000):
        deep = [deep]
    assert through(deep)
    tangle = [[] for _ in range(30)]
    for node in tangle:
        node.extend(tangle)
    assert through(tangle)


def test_a_generator_is_left_for_the_agent_to_read():
    chunks = (chunk for chunk in "ab")
    through(chunks)
    assert list(chunks) == ["a", "b"]


def test_structured_output_is_sent_as_its_json():
    assert orjson.loads(encode_event({"output": Answer(confidence=0.5)})) == {"output": '{"confidence":0.5}'}


def test_changing_a_value_afterwards_changes_nothing(client, receiver):
    evidence = ["e1"]
    client.run().turn("a", belief={"evidence_ids": evidence})
    evidence.append("e2")
    assert client.flush()
    assert receiver.turns[0]["belief"] == {"evidence_ids": ["e1"]}


scalars = st.none() | st.integers() | st.binary() | st.fractions() | st.text(st.characters()) | st.datetimes()


@given(
    st.recursive(
        scalars | st.floats(), lambda inner: st.lists(inner) | st.dictionaries(scalars, inner), max_leaves=8
    )
)
def test_any_value_makes_one_line_that_the_server_accepts(value):
    encoded = encode_event({"run_id": "r", "agent": "a", "output": value, "input": value})
    assert b"\n" not in encoded
    assert parse_turn(encoded).turn.agent == "a"
