"""No span, however odd, may fail in the mapping or the fold."""

import contextlib
import json
import re
from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st

from driftline.events.parsing import load_json, validate_turn
from driftline.events.policy import Policy
from driftline.formats import spans as dialects
from driftline.formats.spans.mapping import Mapper
from driftline.formats.spans.span import NotOtlpError
from driftline.gateway.refusal import RefusedError
from driftline.gateway.span_batch import SpanBatch
from tests.gateway.spans import Run, as_protobuf, chat, document, invocation, span, tool, turns_from_json

WORDS = [
    "role",
    "parts",
    "type",
    "content",
    "text",
    "tool_call",
    "tool_calls",
    "function",
    "name",
    "id",
    "message",
]
WORDS += ["tool", "user", "tool_call_response", "tool_call_id", "choices", "generations", "__REDACTED__", "0"]
# Every attribute that a dialect names, so that a new one is tried without being listed here.
SOURCE = "".join(path.read_text() for path in Path(dialects.__file__).parent.rglob("*.py"))
KEYS = sorted(set(re.findall(r'"([a-z_]+(?:\.\w+)+)"', SOURCE)))
KEYS += [
    "metadata",
    "gen_ai.input.messages",
    "gen_ai.prompt.0",
    "gen_ai.prompt.0.content",
    "gen_ai.completion.0",
]
KEYS += ["gen_ai.usage.input_tokens", "gen_ai.agent.name", "error.type", "gen_ai.completion.0.content.0.text"]

words = st.sampled_from(WORDS)
leaves = (
    words
    | st.text(max_size=4)
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
)
values = st.recursive(
    leaves,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=4),
    max_leaves=8,
)
attributes = st.dictionaries(st.sampled_from(KEYS), values | values.map(json.dumps), max_size=4)
kinds = st.sampled_from(["chat", "execute_tool", "invoke_agent", None])
steady = settings(max_examples=100, deadline=None, derandomize=True, database=None)


@steady
@given(kinds, attributes)
@example("chat", {"gen_ai.usage.input_tokens": "٣" * 3, "gen_ai.prompt.²": "x"})
def test_any_attribute_values_give_valid_events(kind, given_attributes):
    problems = []
    otlp = load_json(json.dumps(document(span(1, {"gen_ai.operation.name": kind} | given_attributes))))
    for event in turns_from_json(otlp, on_problem=problems.append):
        validate_turn(event)
    assert problems == []


def paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from paths(value[key], (*path, key))


CHOICE = {"name": "gen_ai.choice", "attributes": [{"key": "message", "value": {"stringValue": "a"}}]}
SAMPLE = document(
    chat(1, None) | {"events": [CHOICE]}, chat(2, "b", extra={"list": [1.5]}, status={"code": 2})
)


@steady
@given(st.sampled_from(list(paths(SAMPLE))[1:]), values | st.none())
def test_any_part_of_a_document_may_be_wrong(path, value):
    holder = otlp = json.loads(json.dumps(SAMPLE))
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    problems = []
    with contextlib.suppress(NotOtlpError):
        for event in turns_from_json(load_json(json.dumps(otlp)), on_problem=problems.append):
            validate_turn(event)
    assert not [each for each in problems if "could not be read" in each]


ENCODED = as_protobuf(SAMPLE)


@steady
@given(st.integers(0, len(ENCODED) - 1), st.binary(min_size=1, max_size=3))
def test_any_bytes_of_protobuf_may_be_wrong(at, noise):
    spans = SpanBatch(Policy(), Mapper("trace"))
    with contextlib.suppress(RefusedError):
        spans.take_request(ENCODED[:at] + noise + ENCODED[at + len(noise) :], binary=True)
    assert "internal" not in {letter.reason for letter in spans.batch.dead_letters}


numbers = st.integers(1, 8)
places = st.fixed_dictionaries(
    {"parent": numbers | st.none(), "start": st.integers(0, 9), "end": st.integers(0, 9)}
)
texts, ids = st.sampled_from([None, "a"]), st.sampled_from([None, "c1", "c2"])
requests = st.lists(st.tuples(ids, st.just("get"), st.just({})), max_size=2)
any_span = st.one_of(
    st.builds(lambda n, t, c, p: chat(n, t, c, results={"c1": "r"}, **p), numbers, texts, requests, places),
    st.builds(lambda n, t, c, p: tool(n, "get", t, call=c, **p), numbers, texts, ids, places),
    st.builds(lambda n, t, p: invocation(n, f"agent{n}", t, **p), numbers, texts, places),
)


@steady
@given(st.lists(st.tuples(any_span, st.booleans()), min_size=1, max_size=8), st.sampled_from([0, 2, 1000]))
def test_any_tree_in_any_order_empties_the_window_and_repeats_no_turn(script, room):
    run = Run({"lifecycle": {"reorder_turns": room}})
    for each, pause in script:
        run.send(each).wait(pause)
    run.finish()
    assert run.state.order.span_window.size == 0
    assert len({turn.event_id for turn in run.turns}) == len(run.turns)
