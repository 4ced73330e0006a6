"""The quick, exact reading of a turn and the lenient one come from one declaration, and must agree."""

import math

import msgspec
import orjson
import pytest

from driftline.events.parsing import ENVELOPE, load_json, parse_turn, read_leniently, validate_turn
from driftline.events.turn import Turn

VALUES = [
    *(None, True, False, 0, 1, -1, 7, 10**6 + 1, 10**12 + 1, 2**53 + 1, 2**64 - 1),
    *(0.5, 1.0, -0.5, 2.5, 1e10, math.nan, math.inf),
    *("", "7", "raw", "RAW", "missing", "error", "tool", "é" * 200, "x" * 201, "x" * 513, "x" * 1001),
    *("0123456789abcdef", "0123456789abcdef\n", [], ["0123456789abcdef"], ["0123456789abcdef"] * 17),
    *({}, {"a": "b"}, {"a": 1}, {"": "b"}, {"a": {"length": 1, "sha256": "f"}}),
    {str(key): "v" for key in range(33)},
]
LEAST = {
    "belief": {},
    "tool": {"name": "t"},
    "interaction": {},
    "ending": {"how": "error"},
    "span": {"end_ns": 1},
}
TURN = {"run_id": "r", "agent": "a"}


def turns_varying(field):
    yield from (TURN | {field: value} for value in VALUES)
    if field in LEAST:
        inner = getattr(validate_turn(TURN | {field: LEAST[field]}).turn, field).__struct_fields__
        yield from (TURN | {field: LEAST[field] | {name: value}} for name in inner for value in VALUES)


@pytest.mark.parametrize("field", Turn.__struct_fields__)
def test_what_passes_exactly_reads_the_same_leniently_and_with_no_warning(field):
    passed = 0
    for data in turns_varying(field):
        try:
            exact = msgspec.convert(data, Turn)
        except msgspec.ValidationError:
            continue
        passed += 1
        # By repr, since 1 equals both 1.0 and True.
        assert repr(read_leniently(data)) == repr((exact, ()))
    assert passed


@pytest.mark.parametrize(
    "value", [b"123456789012345678901234", b"-9223372036854775809", b"1e400", b"NaN", b'"\\ud800"', b'"\xff"']
)
def test_a_value_that_json_parsers_disagree_on_is_read_in_one_way(value):
    raw = b'{"run_id": "r", "agent": "a", "input": [%b]}' % value
    assert parse_turn(raw) == validate_turn(load_json(raw))
    assert orjson.loads(parse_turn(raw).body)["input"] == parse_turn(raw).turn.input


@pytest.mark.parametrize("key", ENVELOPE)
def test_an_envelope_is_noticed_even_if_it_is_null(key):
    assert (validate_turn(TURN).enveloped, validate_turn(TURN | {key: None}).enveloped) == (False, True)
