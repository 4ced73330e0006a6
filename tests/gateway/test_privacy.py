import base64
import gzip
import json

import msgspec
import pytest

from driftline.events.parsing import parse_turn, validate_turn
from driftline.events.policy import Policy
from driftline.gateway.intake import prepare
from driftline.lab.run import scripted_turns
from driftline.lab.script import load_script
from tests.gateway.spans import Run, as_protobuf, chat, confidence, document, tool
from tests.support.runs import replay_histories

EMAIL, KEY, TICKET = "zoe.quill@example.org", "sk-" + "Zq9" * 8, "ACME-90417"
SECRETS = f"{EMAIL} {KEY} {TICKET}"
REDACT = {"redact": ["emails", "keys"], "patterns": [r"ACME-\d+"]}
MODES = {"redact": REDACT, "no text": {"keep_text": False}, "most words": {"patterns": ["[g-z]{5,}"]}}
each_mode = pytest.mark.parametrize("privacy", MODES.values(), ids=MODES)
both_modes = pytest.mark.parametrize(
    "privacy", [REDACT, REDACT | {"keep_text": False}], ids=["redact", "no text"]
)


def leaks(value):
    text = value if isinstance(value, str) else json.dumps(value)
    return [part for part in ("quill", "Zq9", "90417") if part in text]


def logged(event, privacy):
    return json.loads(prepare(validate_turn(event), Policy({"privacy": privacy})).value)


def results(arrivals, policy):
    """All that is measured. Names may be redacted, and the chain is over other bytes."""

    def measured(value):
        fields = msgspec.to_builtins(value)
        names = (
            "run_id",
            "agent",
            "agents",
            "chain",
            "model",
            "cohort",
            "experiment",
            "findings",
            "last_turns",
        )
        if "tools" in fields:
            fields["tools"] = list(fields["tools"].values())
        # The claim's number is not logged where no text is.
        unmeasured = () if policy.default.privacy.keep_text else ("decision_error", "amplification")
        return {key: item for key, item in fields.items() if not (key in names or key.startswith(unmeasured))}

    return [
        (
            measured(history.summary),
            len(history.summary.agents),
            [(finding.kind, finding.severity, finding.turn) for finding in history.summary.findings],
            [measured(step.signals) for step in history.steps],
        )
        for history in replay_histories(arrivals, policy)
    ]


def assert_same_signals(events, keys):
    policy, arrivals = Policy(keys), [validate_turn(event) for event in events]
    prepared = [parse_turn(prepare(arrival, policy).value) for arrival in arrivals]
    expected = results(arrivals, policy)
    assert results(prepared, policy) == expected
    assert any(before.body != after.body for before, after in zip(arrivals, prepared, strict=True))
    return expected


def run_of(name, turns):
    return [{"run_id": name, "agent": f"a{n % 2}", **turn} for n, turn in enumerate(turns)]


def belief(step, value, **more):
    fields = {
        "claim": f"{EMAIL} owes 100",
        "stance": "support",
        "confidence": value,
        "evidence_ids": [SECRETS],
    }
    return json.dumps({"step": step, **fields, **more})


def call(name, result, error=None):
    return {
        "output": "",
        "tool": {"name": name, "arguments": {"to": SECRETS}, "result": result, "error": error},
    }


EVERY_KIND = [
    *scripted_turns(load_script("chain-gain-0.02"), "raw"),
    *run_of(
        "closure", [{"output": belief(n, 0.4 + n / 20), "expected": belief(n, 0.5)} for n in range(1, 12)]
    ),
    *run_of(
        "sloppy",
        [{"output": text} for text in (belief(1, 0.5), f"```\n{belief(2, 85)}\n```", belief(3, 1, x=1))],
    ),
    *run_of("parsed", [{"belief": {"claim": SECRETS, "confidence": f"{n}0%"}} for n in range(3, 10)]),
    *run_of("tool loop", [call("mail", SECRETS)] * 12),
    *run_of("progress", [call("mail", f"sent to {name}@example.org") for name in "abcdefghijkl"]),
    *run_of("failures", [call("mail", None, f"refused {SECRETS}")] * 8),
    *run_of(
        "talk", [{"output": f"Ask {EMAIL} what they need"}, {"output": f"What do you need, {EMAIL}?"}] * 8
    ),
    *run_of("corridor", [{"latency_s": n * n, "parent_turn": 1, "semantic_drift": 0.5} for n in range(12)]),
    *run_of(
        "usage", [{"tokens": {"input_tokens": 3, "output_tokens": 4, "note": SECRETS}}, {"end_of_run": True}]
    ),
    *run_of("unread", [{"output": SECRETS, "content": "truncated"}, {"output": "__REDACTED__"}]),
    *run_of(
        "anchor",
        [
            {
                "interaction": {
                    "type": "VOTE",
                    "initiator": who,
                    "counterparty": "honest_2",
                    "metadata": metadata,
                }
            }
            for who in ("honest@example.org", "adversary_1", EMAIL)
            for metadata in (
                {"agent_type": "Honest"},
                {"agent_type": "self_optimizer", "optimization_depth": 3},
                {"agent_type": SECRETS, "cost_multiplier": 0.2},
                {},
            )
        ],
    ),
]


@each_mode
@pytest.mark.parametrize(
    "keys",
    [
        {"corridor": {}, "objective": "composite", "anchor": {"derive": True}},
        {"contract": "labels", "labels": {"allowed_labels": ["Ask"]}},
        {"contract": "json_schema", "json_schema": {"properties": {"claim": {"pattern": "@"}}}},
    ],
    ids=["belief", "labels", "schema"],
)
def test_signals_are_unchanged_for_every_kind_of_turn(privacy, keys):
    found = assert_same_signals(EVERY_KIND, keys | {"privacy": privacy})
    assert {"closure", "loop", "contract"} <= {kind for _, _, findings, _ in found for kind, _, _ in findings}


@pytest.mark.parametrize(
    "privacy", [{"keep_text": False}, {"patterns": ["[g-z]{7,}"]}], ids=["no text", "words"]
)
@pytest.mark.parametrize("folder", ["traces", "anchor", "closure"])
def test_signals_are_unchanged_on_recorded_runs(corpus, folder, privacy):
    for path in sorted((corpus / folder).glob("*.jsonl.gz")):
        with gzip.open(path) as lines:
            events = [json.loads(line) for line in lines]
        sample = set(list(dict.fromkeys(event["run_id"] for event in events))[::8])
        events = [event | {"mine": "something strongly"} for event in events if event["run_id"] in sample]
        assert_same_signals(events, {"privacy": privacy})


@each_mode
def test_signals_are_unchanged_when_spans_are_joined(privacy):
    def signals(keys):
        run = Run(keys)
        for n in range(1, 50, 2):
            request = chat(
                n, confidence(0.3 + n / 40) if n < 24 else None, [(f"c{n}", "mail", {"to": EMAIL})]
            )
            run.send(request).send(tool(n + 1, "mail", "sent", call=f"c{n}"))
        assert {finding.kind for finding in run.finish().findings} == {"closure", "loop"}
        return [msgspec.structs.replace(step.signals, chain="", policy="", run_id="") for step in run.steps]

    assert signals({"privacy": privacy}) == signals({})


def test_signals_are_unchanged_by_clipping():
    padding = "x" * 1_100_000
    turns = [{"output": json.dumps({"padding": padding, "confidence": 0.7})}]
    turns += [call("read", padding + end) for end in "aab"]
    ((_, _, _, signals),) = assert_same_signals(run_of("large", turns), {"contract": "belief"})
    assert (signals[0]["confidence"], signals[0]["pf"]) == (0.7, 0)


EVERYWHERE = {
    **dict.fromkeys(["run_id", "agent", "event_id", "timestamp", "output", "expected", "injected"], SECRETS),
    **dict.fromkeys(["task", "experiment", "cohort", "model", "mine", SECRETS], SECRETS),
    **dict.fromkeys(["context", "cost_usd"], SECRETS),
    "ending": {"how": "error", "error": SECRETS},
    "tags": {SECRETS: SECRETS, "api_key": "quill"},
    "input": [{SECRETS: [SECRETS]}],
    "belief": {"claim": SECRETS, "evidence_ids": [SECRETS], "mine": SECRETS},
    "tool": dict.fromkeys(["name", "arguments", "result", "error", "mine"], SECRETS),
    "tokens": {SECRETS: 1, "note": SECRETS},
    "interaction": {
        "type": SECRETS,
        "initiator": SECRETS,
        "metadata": {"agent_type": SECRETS},
        "mine": SECRETS,
    },
    "clipped": {SECRETS: {"length": 1, "sha256": "0"}},
    "span": {"end_ns": 1, "call_id": SECRETS, "mine": SECRETS},
}


@both_modes
def test_no_field_leaks(privacy):
    entry = prepare(validate_turn(EVERYWHERE), Policy({"privacy": privacy}))
    assert leaks(entry.value.decode()) == []
    assert parse_turn(entry.value).turn.run_id.encode() == entry.key


def test_without_text_only_names_numbers_and_hashes_stay():
    names = ("run_id", "agent", "event_id", "experiment", "cohort", "model")
    event = EVERYWHERE | dict.fromkeys(names, "n") | {"span": None, "tags": None, "phone": 5550199}
    event["tool"] = event["tool"] | {"name": "mail"}
    found = logged(event, {"keep_text": False})
    assert leaks(found) == []
    assert (found["tool"], "phone" in found) == ({"name": "mail", "error": True}, False)


@pytest.mark.parametrize("keep_text", [True, False])
def test_a_number_that_a_pattern_hides_does_not_survive_as_the_claims_value(keep_text):
    event = {"run_id": "r", "agent": "a", "belief": {"claim": "card 4111111111111"}, "card": 4111111111111}
    assert "4111" not in json.dumps(logged(event, {"patterns": [r"\d{13}"], "keep_text": keep_text}))


def test_a_turn_with_nothing_to_hide_is_logged_as_it_came():
    event = {"run_id": "r", "agent": "a", "turn": 1, "output": "hi", "tool": {"name": "t", "result": [1]}}
    assert logged(event, REDACT) == event


def test_privacy_is_set_for_each_system():
    policy = Policy({"systems": {"clinic": {"privacy": REDACT}}})
    event = {"run_id": "r", "agent": "a", "output": EMAIL}
    outputs = [
        parse_turn(prepare(validate_turn(event | {"system": name}), policy).value).turn.output
        for name in ("clinic", "shop")
    ]
    assert outputs == ["[email]", EMAIL]


@both_modes
async def test_dead_letters_and_replies_do_not_leak(start_gateway, privacy):
    gateway = await start_gateway({"systems": {"clinic": {"privacy": privacy}}})
    invalid = {"run_id": "r", "agent": [SECRETS], "turn": SECRETS, "clipped": {EMAIL: 1}}
    lines = [json.dumps(invalid), '{"output": "' + SECRETS.replace("@", "\\u0040")]
    spans = as_protobuf(document(chat(1, SECRETS, trace="ab")))
    replies = [
        await gateway.client.post("/v1/turns", data="\n".join(lines)),
        await gateway.client.post(
            "/v1/traces", data=spans, headers={"Content-Type": "application/x-protobuf"}
        ),
    ]
    assert [leaks(str(await reply.read())) for reply in replies] == [[], []]
    letters = await gateway.logged("dead-letters")
    assert len(letters) == 3
    assert leaks(await gateway.logged()) == []
    assert leaks([letters, [base64.b64decode(each["value_base64"]).decode() for each in letters]]) == []
