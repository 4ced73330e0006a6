from pathlib import Path

import jsonschema
import msgspec
import orjson
import pytest

from driftline.events.parsing import InvalidTurnError, load_json, loss_notice, parse_turn, validate_turn
from driftline.events.policy import Policy, PolicyError
from driftline.events.schemas import schema_files
from driftline.events.turn import MAX_TAGS
from tests.support.runs import drifting, replay

SCHEMAS = Path(__file__).parents[2] / "schemas"


@pytest.mark.parametrize("output", [b'"cut \\ud83d"', b'"cut \xff"'])
def test_invalid_unicode_never_rejects_a_turn(output):
    assert parse_turn(b'{"run_id":"r","agent":"A","output":%b}' % output).turn.output == "cut \ufffd"


def test_nan_is_unmeasured_and_unknown_fields_stay():
    arrival = parse_turn(b'{"run_id":7,"agent":"A","system":null,"latency_s":NaN,"mine":[1]}')
    assert (arrival.turn.run_id, arrival.turn.system, arrival.turn.latency_s) == ("7", "default", None)
    assert orjson.loads(arrival.body)["mine"] == [1]


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        (b'{"run_id":"r"}', "agent: Field required"),
        (b'{"run_id":"r","agent":"A","schema_version":2}', "schema_version"),
        (b'{"run_id":"r",', "not JSON.*character 15"),
        (b"[]", "a turn is a JSON object"),
    ],
)
def test_a_refusal_names_the_field(raw, message):
    with pytest.raises(InvalidTurnError, match=message):
        parse_turn(raw)


def test_a_system_overrides_the_top_level_key_by_key():
    policy = Policy(
        {
            "objective": "composite",
            "corridor": {"max_steps": 9},
            "systems": {"a": {"corridor": {"max_retry_ratio": 0.5}}},
        }
    )
    own = policy.for_system("a")
    assert (own.objective, own.corridor.max_steps, own.corridor.max_retry_ratio) == ("composite", 9, 0.5)
    assert policy.for_system("b").corridor.max_retry_ratio == 0.25


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"closure_rul": "streak"}, "closure_rul: unknown key; did you mean closure_rule"),
        ({"systems": {"a": {"corridor": {"max_step": 1}}}}, r"systems\.a\.corridor\.max_step: .* max_steps"),
        ({"objective": "all"}, "objective: Input should be 'parse_only'"),
        ({"contract": "labels"}, "needs a `labels` key"),
        ({"json_schema": {"type": "thing"}}, "json_schema: not a valid JSON Schema"),
        ({"json_schema": {"$ref": "other.json"}}, "not within the schema"),
        ({"version": 2}, "version"),
        ({"systems": ["a"]}, "systems"),
    ],
)
def test_a_policys_error_names_the_key(document, message):
    with pytest.raises(PolicyError, match=message):
        Policy(document)


def test_the_committed_schemas_are_current():
    assert {path.name: path.read_text() for path in SCHEMAS.iterdir()} == schema_files(), (
        "run `make generate`"
    )


def test_real_events_satisfy_the_committed_schemas():
    turns = drifting("r")
    run = replay(turns)
    events = {
        "turn": turns[0],
        "signals": run.steps[-1].signals,
        "summary": run.summary,
        "finding": run.summary.findings[0],
    }
    for name, event in events.items():
        schema = orjson.loads((SCHEMAS / f"{name}.schema.json").read_bytes())
        jsonschema.validate(orjson.loads(msgspec.json.encode(event)), schema)
        assert not jsonschema.Draft202012Validator(schema).is_valid({})


def test_a_senders_own_field_may_share_a_name_with_one_of_ours():
    own = {"content": "Hello", "span": "ab12", "reading": {"level": 3}, "injected": True, "clipped": False}
    summary = replay([{"output": "Hello", "schema_version": None, **own}]).summary
    assert (summary.turns, summary.status) == (1, "ok")


def test_an_odd_tag_costs_only_itself():
    tags = {
        "release": 2,
        "canary": True,
        "share": 0.5,
        "user": "ann",
        "list": [1],
        "": "x",
        "long": "x" * 201,
    }
    turn = validate_turn({"run_id": "r", "agent": "A", "tags": tags}).turn
    assert turn.tags == {"release": "2", "canary": "true", "share": "0.5", "user": "ann"}
    many = {f"k{index}": "v" for index in range(100)}
    assert len(validate_turn({"run_id": "r", "agent": "A", "tags": many}).turn.tags) == MAX_TAGS


def test_a_malformed_newer_field_is_ignored():
    odd = {"tags": ["a"], "cost_usd": "$1", "ending": "happy", "call_started": "noon", "lost_turns": -1}
    turn = validate_turn({"run_id": "r", "agent": "A", "tool": {"name": "t", "id": {}}, **odd}).turn
    assert [getattr(turn, name) for name in odd] == [None] * 5
    assert (turn.tool.name, turn.tool.id) == ("t", None)


@pytest.mark.parametrize(
    ("odd", "named"),
    [
        ({"latency_s": -0.002}, "latency_s: Input should be greater than or equal to 0"),
        ({"tokens": 12.5}, "tokens"),
        ({"condition": "control"}, "condition"),
        ({"turn": 0}, "turn"),
        ({"tool": {"name": "ls", "id": {"secret": 1}}}, "tool.id"),
        ({"output": {"secret": 1}}, "output"),
        ({"reading": {"confidence": -1}}, "reading"),
        ({"interaction": {"accepted": True, "rework_count": -1}}, "interaction.rework_count"),
        ({"tags": {"release": "v2", "secret": []}}, "tags"),
    ],
)
def test_an_odd_field_costs_only_itself_and_is_named(odd, named):
    arrival = validate_turn({"run_id": "r", "agent": "A", "tool": {"name": "ls"}, **odd})
    (warning,) = arrival.warnings
    assert warning.startswith(named)
    assert "secret" not in warning
    assert arrival.turn.tool.name == "ls"
    assert parse_turn(arrival.body).turn == arrival.turn


def test_integers_beyond_64_bits_stay_apart():
    ids = [10**22 + 1, 10**22 + 2, -(2**63) - 1, 2**64 - 1]
    turns = [parse_turn(b'{"run_id": %d, "agent": "A"}' % each).turn for each in ids]
    assert [turn.run_id for turn in turns] == list(map(str, ids))


@pytest.mark.parametrize("indent", range(4))
def test_the_shortest_integer_beyond_64_bits_is_kept_wherever_it_starts(indent):
    assert load_json(" " * indent + f"[{-(2**63) - 1}]") == [str(-(2**63) - 1)]


def test_a_refused_turn_leaves_a_notice_for_its_run():
    notice = loss_notice({"run_id": "r", "system": ["odd"], "output": "secret"})
    assert (notice.turn.run_id, notice.turn.is_notice, b"secret" in notice.body) == ("r", True, False)
    assert loss_notice({"agent": "A"}) is None
