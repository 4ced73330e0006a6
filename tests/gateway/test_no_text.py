"""What a reader of the log can learn under `keep_text: false`."""

import json
from typing import get_args, get_type_hints

import msgspec
import pytest

from driftline.events.hashing import Hash
from driftline.events.parsing import parse_turn, validate_turn
from driftline.events.policy import Policy
from driftline.events.turn import Turn
from driftline.gateway import no_text, privacy_key
from driftline.gateway.intake import prepare
from driftline.gateway.privacy import redact_note
from driftline.gateway.turn_fields import decisions
from driftline.observer.reading.read import read_turn
from tests.support.runs import replay_histories

NO_TEXT = Policy({"privacy": {"keep_text": False}})
CALL = {"tool": {"name": "unlock", "arguments": {"pin": "4821"}, "result": "123-45-6789"}}
BELIEF = {"belief": {"claim": "4111111111111111 is the card", "stance": "yes", "evidence_ids": ["e1"]}}


def logged(fields, run_id="r"):
    return prepare(validate_turn({"run_id": run_id, "agent": "a", **fields}), NO_TEXT).value


def digests(value):
    """Every hash and sketch in a reading."""
    if isinstance(value, dict | list | tuple):
        return {
            each for item in (value.values() if isinstance(value, dict) else value) for each in digests(item)
        }
    is_sketch = isinstance(value, str) and value.isalnum()
    return {value} if is_sketch or (type(value) is int and value > 2**32) else set()


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Makes this process a writer on the named machine, with these variables."""

    def become(name, **variables):
        monkeypatch.setattr(privacy_key, "_given_token", None)
        for variable in (privacy_key.KEY_VARIABLE, "DRIFTLINE_WRITE_TOKEN"):
            monkeypatch.setenv(variable, variables.get(variable, ""))
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / name))
        privacy_key.privacy_key.cache_clear()
        return logged(CALL)

    yield become
    privacy_key.privacy_key.cache_clear()


def undecided(model, prefix=""):
    for name, decision in decisions(model, prefix).items():
        options = get_args(kind := get_type_hints(model)[name]) or [kind]
        nested = [each for each in options if isinstance(each, type) and issubclass(each, msgspec.Struct)]
        if decision is None:
            yield from undecided(nested[0], f"{prefix}{name}.") if nested else [prefix + name]


def test_every_field_of_a_turn_and_a_reading_has_a_privacy_decision():
    assert list(undecided(Turn)) == [], "name them in gateway/turn_fields.py"
    assert no_text.undecided() == [], "make them a Hash, or name them in gateway/no_text.py"


def test_a_new_field_is_noticed_unless_its_type_decides():
    class NewTurn(Turn):
        note: str | None = None
        flag: bool | None = None

    class NewReading(msgspec.Struct):
        amount: float | None = None
        ids: tuple[Hash, ...] = ()
        flag: bool = False

    assert (list(undecided(NewTurn)), no_text.undecided(NewReading)) == (["note"], ["amount"])


@pytest.mark.parametrize("fields", [CALL, BELIEF, {"output": "positive"}], ids=["call", "belief", "label"])
def test_the_right_guess_matches_nothing_in_the_log_nor_does_another_run(fields):
    turn = validate_turn({"run_id": "r", "agent": "a", **fields}).turn
    guessed = digests(msgspec.to_builtins(read_turn(turn, NO_TEXT.default)))
    here, elsewhere = (digests(json.loads(logged(fields, run))["reading"]) for run in ("r", "other"))
    assert len(guessed) == len(here) >= 2
    assert not here & (guessed | elsewhere)


def test_no_number_of_a_claim_is_logged():
    assert b"4111" not in logged(BELIEF | {"ground_truth": 4111111111111112})


def test_names_and_counts_stay_and_a_message_does_not():
    kept = {
        "tags": {"release": "v2"},
        "cost_usd": 0.5,
        "tokens": {"total": 10, "input": 9, "output": 1, "cache_read": 4, "cache_write": 2},
        "tool": {"name": "t", "id": "c1"},
        "ending": {"how": "error", "error": "KeyError"},
        "call_started": True,
        "lost_turns": 2,
    }
    assert json.loads(logged(kept)).items() >= kept.items()
    odd = {"ending": {"how": "error", "error": "no user Ana"}, "tags": ["Ana"], "cost_usd": "Ana"}
    assert b"Ana" not in logged(odd)


def test_tags_and_notes_stay_but_for_their_keys():
    secret = "postgres://app:quill@db.example/app"
    event = logged({"tags": {"release": "v2", "api_key": "quill", "db": secret, secret: "x"}})
    assert b"quill" not in event
    assert json.loads(event)["tags"]["release"] == "v2"
    assert redact_note("Rotated password=quill", NO_TEXT) == "Rotated password=[key]"


def test_writers_agree_on_one_machine_or_with_one_secret(machine, tmp_path):
    assert machine("a") == machine("a") != machine("b")
    assert (tmp_path / "a/driftline/privacy-1.key").stat().st_mode & 0o777 == 0o600
    assert machine("a", DRIFTLINE_WRITE_TOKEN="t") == machine("b", DRIFTLINE_WRITE_TOKEN="t\n")
    assert machine("a", DRIFTLINE_WRITE_TOKEN="t", DRIFTLINE_PRIVACY_KEY="k") == machine(
        "b", DRIFTLINE_PRIVACY_KEY="k"
    )


def test_a_key_that_cannot_be_stored_is_still_secret_and_says_so(machine, tmp_path, caplog):
    (tmp_path / "file").touch()
    assert machine("file") != machine("file")
    assert "set DRIFTLINE_PRIVACY_KEY" in caplog.text


def test_a_loop_through_gateways_with_different_keys_is_still_found(machine):
    (history,) = replay_histories(map(parse_turn, [machine("a"), machine("b")] * 5), NO_TEXT)
    assert [finding.kind for finding in history.summary.findings] == ["loop"]
